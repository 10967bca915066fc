"""Sparkplug B. A birth message names the aliases and types that later data messages leave out.

A node may deal out its aliases afresh at each birth. They are therefore forgotten at a death, and at a gap in the
node's sequence numbers, in which a birth may have been missed.
"""

import zlib
from collections.abc import MutableMapping
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from stillmark.formats.checks import clip
from stillmark.formats.clocks import from_unix
from stillmark.formats.incoming import MAX_PAYLOAD, Incoming, Refusal, remember
from stillmark.readings import Reason
from stillmark.times import SECOND

_SCHEMA = {
    "Value": ("uint32 int_value 3", "string string_value 8"),
    "Properties": ("repeated string keys 1", "repeated Value values 2"),
    "Metric": (
        "string name 1", "uint64 alias 2", "uint64 timestamp 3", "uint32 datatype 4", "bool is_null 7",
        "Properties properties 9", "uint32 int_value 10", "uint64 long_value 11", "float float_value 12",
        "double double_value 13", "bool boolean_value 14", "Template template_value 18",
    ),
    "Template": ("repeated Metric metrics 2", "bool is_definition 5"),
    "Payload": ("uint64 timestamp 1", "repeated Metric metrics 2", "uint64 seq 3", "string uuid 4", "bytes body 5"),
}  # fmt: skip
"""The fields that are read, numbered as in Eclipse Tahu's sparkplug_b.proto."""
_VALUE_FIELDS = ("double_value", "float_value", "int_value", "long_value")
_SIGNED_BITS = {1: 8, 2: 16, 3: 32, 4: 64}
_LAST_NUMERIC_TYPE = 10
_BOOLEAN = 11
_COMPRESSED = "SPBV1.0_COMPRESSED"
_BETWEEN_REQUESTS = 60 * SECOND
_GOOD_QUALITY = 192
_MAX_METRICS = 20_000


def _payload_class() -> Any:
    file, field = (
        descriptor_pb2.FileDescriptorProto(name="sparkplug.proto"),
        descriptor_pb2.FieldDescriptorProto,
    )
    for name, declarations in _SCHEMA.items():
        message = file.message_type.add(name=name)
        for *repeated, kind, member, number in map(str.split, declarations):
            label = field.LABEL_REPEATED if repeated else field.LABEL_OPTIONAL
            typed = (
                {"type": field.TYPE_MESSAGE, "type_name": f".{kind}"}
                if kind in _SCHEMA
                else {"type": f"TYPE_{kind.upper()}"}
            )
            message.field.add(name=member, number=int(number), label=label, **typed)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Payload"))


Payload = _payload_class()


def read(incoming: Incoming) -> None:
    namespace, group, kind, node, device, *_ = [*incoming.message.topic.split("/"), "", "", "", ""]
    incoming.expects_readings = not kind  # Only what changed is sent, and that may be a switch.
    if kind not in ("NBIRTH", "DBIRTH", "NDATA", "DDATA", "NDEATH", "DDEATH"):
        return
    payload, memory = _unpacked(incoming.message.payload), incoming.memory
    prefix, session_key = (
        f"sparkplug {clip(group)}/{clip(node)}/",
        f"sparkplug-node {clip(group)}/{clip(node)}",
    )
    key, session = prefix + clip(device), dict(memory.get(session_key, {}))
    if not _follows_on(session, kind, payload):
        for other in [other for other in memory if other.startswith(prefix)]:
            _forget_aliases(memory, other)
    if kind.endswith("BIRTH"):
        remember(memory, key, _catalogue(payload.metrics))
    elif kind == "DDEATH" and key in memory:
        _forget_aliases(memory, key)
    labels, known = {"group": group, "node": node, "device": device}, memory.get(key, {})
    metrics = () if kind.endswith("DEATH") else payload.metrics
    now, is_lost = (
        incoming.message.arrival,
        any(_entry(metric) not in known for metric in metrics) and kind.endswith("DATA"),
    )
    if is_lost and incoming.source.rebirth and abs(now - session.get("asked", 0)) >= _BETWEEN_REQUESTS:
        session["asked"] = now
        command = Payload(timestamp=now // 1000)
        command.metrics.add(name="Node Control/Rebirth", datatype=_BOOLEAN, boolean_value=True)
        incoming.request(f"{namespace}/{group}/NCMD/{node}", command.SerializeToString())
    with incoming.item:
        remember(memory, session_key, session)
    for metric in metrics:
        with incoming.item:
            _read_metric(incoming, metric, payload.timestamp, known, labels)


def _unpacked(data: bytes) -> Any:
    payload = Payload.FromString(data)
    if payload.uuid != _COMPRESSED:
        return payload
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)  # DEFLATE or GZIP, by its header
    body = inflater.decompress(payload.body, MAX_PAYLOAD + 1)
    if len(body) > MAX_PAYLOAD:
        raise Refusal(Reason.TOO_LARGE, f"the payload unpacks to over {MAX_PAYLOAD >> 20} MiB")
    if not inflater.eof:
        raise Refusal(Reason.MALFORMED, "the compressed payload is cut off")
    return Payload.FromString(body)


def _follows_on(session: dict[str, Any], kind: str, payload: Any) -> bool:
    """Whether the node's aliases still hold. Notes the message in its `session`."""
    if kind in ("NBIRTH", "NDEATH"):
        life = next((m.long_value or m.int_value for m in payload.metrics if m.name == "bdSeq"), None)
        if kind == "NDEATH":  # A broker may give up on an old connection only after the new one's birth.
            return None not in (life, session.get("life")) and life == (session["life"] - 1) % 256
        session.update(life=life, born=payload.timestamp, seq=payload.seq, stamp=payload.timestamp)
        return False
    if not payload.HasField("seq"):
        return True
    ahead = (payload.seq - session.get("seq", payload.seq - 1)) % 256
    if not 0 < ahead < 128 and max(session.get("born", 0), 1) <= payload.timestamp <= session["stamp"]:
        return True  # The broker has sent it again.
    session.update(seq=payload.seq, stamp=payload.timestamp)
    return ahead == 1


def _forget_aliases(memory: MutableMapping[str, Any], key: str) -> None:
    remember(memory, key, {entry: meaning for entry, meaning in memory[key].items() if entry[0] != "#"})


def _entry(metric: Any, parent: str = "") -> str:
    return f"/{clip(parent + metric.name)}" if metric.name else f"#{metric.alias}"


def _catalogue(metrics: Any, parent: str = "") -> dict[str, list[Any]]:
    """Name and type, under both "#alias" and "/name"."""
    entries = {}
    for metric in metrics[:_MAX_METRICS]:
        name = clip(parent + metric.name)
        entries[f"/{name}"] = [name, metric.datatype]
        if metric.HasField("alias"):
            entries[f"#{metric.alias}"] = [name, metric.datatype]
        if metric.HasField("template_value") and len(entries) < 2 * _MAX_METRICS:
            entries |= _catalogue(metric.template_value.metrics, f"{name}/")
    return entries


def _read_metric(
    incoming: Incoming,
    metric: Any,
    stamp: int,
    known: dict[str, list[Any]],
    labels: dict[str, str],
    parent: str = "",
) -> None:
    own = clip(parent + metric.name) if metric.name else ""
    name, datatype = known.get(_entry(metric, parent), (own, 0))
    if not name:
        remedy = (
            "one is asked for" if incoming.source.rebirth else "set `rebirth = true`, or restart the node"
        )
        raise Refusal(
            Reason.MISSING_INPUT,
            f"alias {metric.alias} needs a birth message since the node's last death or lost message: {remedy}",
        )
    datatype, stamp = metric.datatype or datatype, metric.timestamp or stamp
    if metric.HasField("template_value"):
        # A node's birth also defines its templates, whose members are no measurements.
        for member in () if metric.template_value.is_definition else metric.template_value.metrics:
            with incoming.item:
                _read_metric(incoming, member, stamp, known, labels, f"{name}/")
        return
    field = next((field for field in _VALUE_FIELDS if metric.HasField(field)), None)
    is_control = name == "bdSeq" or name.startswith(("Node Control/", "Device Control/", "Properties/"))
    if is_control or datatype > _LAST_NUMERIC_TYPE or not (field or metric.is_null):
        return
    channel = incoming.channel(name, labels.get)
    time = from_unix(stamp, "ms") if stamp else incoming.arrival(channel)
    properties = dict(zip(metric.properties.keys, metric.properties.values, strict=False))
    if metric.is_null or not field:
        raise Refusal(Reason.MARKED_INVALID, "the metric is null", channel, time)
    if "Quality" in properties and properties["Quality"].int_value != _GOOD_QUALITY:
        raise Refusal(
            Reason.MARKED_INVALID, f"its quality is {properties['Quality'].int_value}", channel, time
        )
    value = getattr(metric, field)
    if isinstance(value, int) and not datatype:
        raise Refusal(
            Reason.MISSING_INPUT, "an integer's sign is unknown without the birth message", channel, time
        )
    if isinstance(value, int) and (bits := _SIGNED_BITS.get(datatype)):
        value = (value + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)  # Signed integers travel unsigned.
    incoming.add(
        channel, time, value, unit=properties["engUnit"].string_value if "engUnit" in properties else None
    )
