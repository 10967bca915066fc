"""The commands that ask a running daemon how things stand."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from stillmark.cli.options import Config, From, Http, To
from stillmark.digits import plain, with_sigma

if TYPE_CHECKING:
    from stillmark.cli.client import Client

Json = Annotated[bool, Option("--json", help="Print JSON.")]
Limit = Annotated[int, Option(metavar="N", help="The most rows to show.")]
Channel = Annotated[str | None, Argument(help="Only this channel's.")]


def status(
    search: Annotated[str, Argument(help="Only channels with this in their name.")] = "",
    limit: Limit = 50,
    as_json: Json = False,
    http: Http = None,
    config: Config = None,
) -> None:
    """Show the running daemon's health, its open alarms and its channels, the worst first."""
    daemon = _client(config, http)
    health, alarms = daemon.get("status"), daemon.get("alarms", limit=limit)
    found = daemon.get("channels", search=search, limit=limit)
    if as_json:
        print(json.dumps({"daemon": health, "alarms": alarms, **found}, indent=2))
        return
    link = "connected to" if health["connected"] else f"NOT connected ({health['problem']}) to"
    topics = ", ".join(health["topics"])
    counts = ", ".join(f"{health[key]:,} {key}" for key in ("readings", "repeats", "rejects"))
    print(f"Stillmark {health['version']}, {link} {health['broker']}, listening to {topics}")
    print(f"{counts} since the start", *health["warnings"], "", sep="\n")
    if alarms:
        alarm_header = ("alarm on", "name", "level", "since", "acknowledged by", "shelved until")
        _show(daemon, alarms, False, alarm_header, _alarm_row)
        print()
    if forecasts := [channel["forecast"] for channel in found["channels"] if channel["forecast"]]:
        forecasts.sort(key=lambda forecast: forecast["earliest"])
        _show(daemon, forecasts, False, ("forecast on", "failure as early as", "most likely"), _forecast_row)
        print()
    if not found["total"] and not search:
        print("No readings yet. Do the stations publish under those topics? See also: stillmark rejects")
        return
    header = ("channel", "state", "estimate", "unit", "rate/day", "displacement", "last reading")
    _show(daemon, found["channels"], False, header, _channel_row)
    if found["total"] > limit:
        print(f"and {found['total'] - limit:,} more")


def history(
    channel: str,
    start: From = None,
    end: To = None,
    limit: Limit = 50,
    as_json: Json = False,
    http: Http = None,
    config: Config = None,
) -> None:
    """Show a channel's readings and estimates."""
    daemon = _client(config, http)
    found = daemon.get("history", channel=channel, limit=limit, to=end, **{"from": start})
    header = ("time", "value", "estimate", "rate/day", "displacement", "weight", "flags")
    _show(daemon, found["estimates"], as_json, header, _history_row, exact=True)


def events(
    channel: Channel = None,
    kind: Annotated[str | None, Option(help="Only this kind, such as jump or alarm.")] = None,
    start: From = None,
    end: To = None,
    limit: Limit = 50,
    as_json: Json = False,
    http: Http = None,
    config: Config = None,
) -> None:
    """Show events, the latest first."""
    daemon = _client(config, http)
    found = daemon.get("events", channel=channel, kind=kind, limit=limit, to=end, **{"from": start})
    _show_with_details(daemon, found, as_json, ("time", "channel", "kind", "id"))


def rejects(limit: Limit = 50, as_json: Json = False, http: Http = None, config: Config = None) -> None:
    """Show what gave no reading, and why."""
    daemon = _client(config, http)
    found = daemon.get("rejects", limit=limit)
    header = ("at", "reason", "from", "cause")
    _show(
        daemon,
        found,
        as_json,
        header,
        lambda r: (r["at"], r["reason"], r["source"] or r["channel"], r["detail"]),
    )


def undelivered(limit: Limit = 50, as_json: Json = False, http: Http = None, config: Config = None) -> None:
    """Show the events that the webhook or a route refused for good."""
    daemon = _client(config, http)
    found = daemon.get("undelivered", limit=limit)
    header = ("at", "to", "cause", "channel", "kind", "id")
    _show(daemon, found, as_json, header, lambda entry: [(entry["event"] | entry)[key] for key in header])


def audit(
    channel: Channel = None,
    limit: Limit = 50,
    as_json: Json = False,
    http: Http = None,
    config: Config = None,
) -> None:
    """Show who did what, the latest first."""
    daemon = _client(config, http)
    found = daemon.get("actions", channel=channel, limit=limit)
    _show_with_details(daemon, found, as_json, ("id", "at", "author", "kind", "channel"))


def _client(config: Path | None, http: str | None) -> "Client":
    from stillmark.cli.client import Client

    return Client(config, http)


def _show(
    daemon: "Client",
    records: list[dict[str, Any]],
    as_json: bool,
    header: Sequence[str],
    row: Callable[[dict[str, Any]], Sequence[object]],
    *,
    exact: bool = False,
) -> None:
    from stillmark.cli.terminal import print_table, printable

    if as_json:
        print(json.dumps(records, indent=2))
    elif records:
        rows = ([daemon.local(printable(cell), exact=exact) for cell in row(record)] for record in records)
        print_table(header, rows)
    else:
        print("None.")


def _show_with_details(
    daemon: "Client", records: list[dict[str, Any]], as_json: bool, leading: Sequence[str]
) -> None:
    def row(record: dict[str, Any]) -> Sequence[object]:
        rest = {
            key: value
            for key, value in record.items()
            if key not in leading and value is not False and value != ""
        }
        details = " ".join(f"{key}={_detail(value)}" for key, value in rest.items())
        return *(record[key] for key in leading), details

    _show(daemon, records, as_json, (*leading, "details"), row)


def _detail(value: object) -> str:
    from stillmark.cli.terminal import some_of

    if isinstance(value, list):
        return f"[{some_of([_detail(item) for item in value])}]"
    return plain(value, 6) if isinstance(value, float) else str(value)


def _forecast_row(forecast: dict[str, Any]) -> Sequence[object]:
    return [forecast[key] for key in ("channel", "earliest", "failure_time")]


def _alarm_row(alarm: dict[str, Any]) -> Sequence[object]:
    seen, shelf = alarm["acknowledged"] or {}, alarm["shelved"] or {}
    return (
        *(alarm[key] for key in ("channel", "name", "level", "since")),
        seen.get("author"),
        shelf.get("end"),
    )


def _history_row(record: dict[str, Any]) -> Sequence[object]:
    figures = _number(record["rate"]), _number(record["displacement"], 5), _number(record["weight"], 2)
    return record["time"], record["value"], _estimate(record), *figures, record["flags"]


def _channel_row(channel: dict[str, Any]) -> Sequence[object]:
    state, latest = ", ".join(channel["states"]).replace("silent", "sensor alarm"), channel["latest"]
    if latest is None:
        return channel["channel"], state, "", channel["unit"], "", "", "never"
    figures = _estimate(latest), channel["unit"], _number(latest["rate"]), _number(latest["displacement"], 5)
    return channel["channel"], state, *figures, latest["time"]


def _estimate(record: dict[str, Any]) -> str:
    return with_sigma(record["estimate"], record["sigma"] or 0.0)


def _number(value: float | None, digits: int = 3) -> str:
    return "" if value is None else plain(value, digits)
