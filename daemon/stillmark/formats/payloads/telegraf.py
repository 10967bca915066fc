"""Telegraf's JSON, one metric or a batch."""

from collections.abc import Mapping

from stillmark.formats.checks import clip
from stillmark.formats.incoming import Incoming


def read(incoming: Incoming) -> None:
    content = incoming.json()
    for metric in content if isinstance(content, list) else content.get("metrics", [content]):
        with incoming.item:
            time = incoming.time(metric["timestamp"])
            add_point(incoming, metric["name"], metric.get("tags") or {}, metric["fields"], time)


def add_point(
    incoming: Incoming, measurement: str, tags: Mapping[str, str], fields: Mapping[str, object], time: int
) -> None:
    """`{tags}` is all the tags' values in the order of their keys, so that no two series share a name."""
    labels = {
        **tags,
        "measurement": measurement,
        "tags": clip("/".join(str(tags[key]) for key in sorted(tags))),
    }
    for name, value in fields.items():
        if not isinstance(value, str):
            incoming.add_field(name, time, value, labels.get)
