"""Campbell Scientific's two MQTT payloads, CSIJSON and GeoJSON."""

from typing import Any

from stillmark.formats.incoming import Incoming, Refusal
from stillmark.readings import Reason


def read(incoming: Incoming) -> None:
    content = incoming.json()
    if "head" in content:
        logger, fields = content["head"]["environment"], content["head"]["fields"]
        labels = {
            "station": logger["station_name"],
            "table": logger["table_name"],
            "serial": logger.get("serial_no"),
        }
        columns = [(field["name"], field.get("units")) for field in fields]
        for record in content["data"]:
            with incoming.item:
                _read_record(incoming, labels, columns, record["time"], record["vals"])
    else:
        properties = content.get("Properties") or content["properties"]
        # Only the topic tells a logger's tables apart.
        table = incoming.message.topic.removesuffix("/gj").rpartition("/")[2]
        logger = properties["loggerID"]
        labels = {"station": logger, "table": "" if table == logger else table, "serial": logger}
        columns = [(name, None) for name in properties["observationNames"]]
        for stamp, values in properties["observations"].items():
            with incoming.item:
                _read_record(incoming, labels, columns, stamp, values)


def _read_record(
    incoming: Incoming,
    labels: dict[str, Any],
    columns: list[tuple[str, Any]],
    stamp: object,
    values: list[object],
) -> None:
    time = incoming.time(stamp)
    if not isinstance(values, list) or len(values) != len(columns):
        raise Refusal(
            Reason.MALFORMED, f"a record does not have the header's {len(columns)} values", time=time
        )
    for (name, unit), value in zip(columns, values, strict=True):
        incoming.add_field(name, time, value, labels.get, unit)
