"""Telegraf's JSON, one metric or a batch."""

from collections.abc import Mapping

from stillmark.formats.checks import clip
from stillmark.formats.delivery import Delivery


def read(delivery: Delivery) -> None:
    content = delivery.json()
    for metric in content if isinstance(content, list) else content.get("metrics", [content]):
        with delivery.item:
            time = delivery.time(metric["timestamp"])
            add_point(delivery, metric["name"], metric.get("tags") or {}, metric["fields"], time)


def add_point(
    delivery: Delivery, measurement: str, tags: Mapping[str, str], fields: Mapping[str, object], time: int
) -> None:
    """`{tags}` is all the tags' values in the order of their keys, so that no two series share a name."""
    labels = {
        **tags,
        "measurement": measurement,
        "tags": clip("/".join(str(tags[key]) for key in sorted(tags))),
    }
    for name, value in fields.items():
        if not isinstance(value, str):
            delivery.add_field(name, time, value, labels.get)
