"""Sparkplug B. A birth message names the aliases and types that later data messages leave out."""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from stillmark.formats.checks import clip
from stillmark.formats.clocks import from_unix
from stillmark.formats.delivery import Delivery, Refusal, remember
from stillmark.readings import Reason

_SCHEMA = {
    "Value": ("uint32 int_value 3", "string string_value 8"),
    "Properties": ("repeated string keys 1", "repeated Value values 2"),
    "Metric": (
        "string name 1", "uint64 alias 2", "uint64 timestamp 3", "uint32 datatype 4", "bool is_null 7",
        "Properties properties 9", "uint32 int_value 10", "uint64 long_value 11", "float float_value 12",
        "double double_value 13", "Template template_value 18",
    ),
    "Template": ("repeated Metric metrics 2", "bool is_definition 5"),
    "Payload": ("uint64 timestamp 1", "repeated Metric metrics 2"),
}  # fmt: skip
"""The fields that are read, numbered as in Eclipse Tahu's sparkplug_b.proto."""
_VALUE_FIELDS = ("double_value", "float_value", "int_value", "long_value")
_SIGNED_BITS = {1: 8, 2: 16, 3: 32, 4: 64}
_LAST_NUMERIC_TYPE = 10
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


def read(delivery: Delivery) -> None:
    _, group, kind, node, device, *_ = [*delivery.message.topic.split("/"), "", "", "", ""]
    if kind not in ("NBIRTH", "DBIRTH", "NDATA", "DDATA"):
        delivery.expects_readings = not kind  # Deaths, commands and hosts' states hold none.
        return
    delivery.expects_readings = False  # Only what changed is sent, and that may be a switch.
    payload = Payload.FromString(delivery.message.payload)
    labels = {"group": group, "node": node, "device": device}
    key = f"sparkplug {clip(group)}/{clip(node)}/{clip(device)}"
    if kind.endswith("BIRTH"):
        remember(delivery.memory, key, _catalogue(payload.metrics))
    known = delivery.memory.get(key, {})
    for metric in payload.metrics:
        with delivery.item:
            _read_metric(delivery, metric, payload.timestamp, known, labels)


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
    delivery: Delivery,
    metric: Any,
    stamp: int,
    known: dict[str, list[Any]],
    labels: dict[str, str],
    parent: str = "",
) -> None:
    own = clip(parent + metric.name) if metric.name else ""
    name, datatype = known.get(f"/{own}" if own else f"#{metric.alias}", (own, 0))
    if not name:
        raise Refusal(
            Reason.MISSING_INPUT, f"alias {metric.alias} is unknown: have the node send its birth again"
        )
    datatype, stamp = metric.datatype or datatype, metric.timestamp or stamp
    if metric.HasField("template_value"):
        # A node's birth also defines its templates, whose members are no measurements.
        for member in () if metric.template_value.is_definition else metric.template_value.metrics:
            with delivery.item:
                _read_metric(delivery, member, stamp, known, labels, f"{name}/")
        return
    field = next((field for field in _VALUE_FIELDS if metric.HasField(field)), None)
    is_control = name == "bdSeq" or name.startswith(("Node Control/", "Device Control/", "Properties/"))
    if is_control or datatype > _LAST_NUMERIC_TYPE or not (field or metric.is_null):
        return
    channel = delivery.channel(name, labels.get)
    time = from_unix(stamp, "ms") if stamp else delivery.arrival(channel)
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
    delivery.add(
        channel, time, value, unit=properties["engUnit"].string_value if "engUnit" in properties else None
    )
