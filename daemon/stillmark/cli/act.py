"""The commands that act on a running daemon. Each is kept in its audit log, and `undo` reverses it."""

from datetime import UTC, datetime, timedelta
from getpass import getuser
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from stillmark.cli.options import Config, From, Http, To
from stillmark.errors import InputError

By = Annotated[str | None, Option("--by", metavar="NAME", help="Who decided. [default: your login name]")]
Comment = Annotated[str, Option("--comment", "-m", metavar="TEXT", help="Why.")]
Channel = Annotated[str, Argument(help="Its name, or many at once with wildcards, as in 'rail/+/z'.")]
Value = Annotated[float, Argument(help="As the instrument gave it, before any calibration.")]
Confirm = Annotated[bool, Option("--confirm", help="Go ahead, though it looks like a slip.")]
Alarm = Annotated[str | None, Argument(help="The alarm's name. [default: all the channel's]")]


def acknowledge(
    channel: Channel,
    alarm: Alarm = None,
    level: Annotated[
        str | None, Option(help="The level that you saw. A worse one is not acknowledged.")
    ] = None,
    by: By = None,
    comment: Comment = "",
    http: Http = None,
    config: Config = None,
) -> None:
    """Say that you have seen an alarm. That holds until it clears or gets worse."""
    _act("acknowledge", config, http, by, comment, channel=channel, alarm=alarm, level=level)


def shelve(
    channel: Channel,
    until: Annotated[str, Option(metavar="TIME", help="A time in ISO 8601, or a duration such as 8h.")],
    alarm: Alarm = None,
    by: By = None,
    comment: Comment = "",
    http: Http = None,
    config: Config = None,
) -> None:
    """Take an alarm out of the counts, and hold back its events, for a while. Its level is still kept and shown."""
    from stillmark.config.base import parse_duration

    if "-" not in until:
        try:
            until = (datetime.now(UTC) + timedelta(seconds=parse_duration(until))).isoformat()  # type: ignore[arg-type]
        except (ValueError, OverflowError) as error:
            raise InputError(f"--until: {error}") from None
    _act("shelve", config, http, by, comment, channel=channel, alarm=alarm, end=until)


def unshelve(
    channel: Channel,
    alarm: Alarm = None,
    by: By = None,
    comment: Comment = "",
    http: Http = None,
    config: Config = None,
) -> None:
    """End an alarm's shelving now. If it is raised, it is announced again."""
    _act("unshelve", config, http, by, comment, channel=channel, alarm=alarm)


def baseline(
    channel: Channel,
    at: Annotated[
        str | None, Option("--at", "--from", metavar="TIME", help="From when. [default: the latest reading]")
    ] = None,
    end: Annotated[str | None, Option("--to", metavar="TIME", help="Take the mean up to this time.")] = None,
    over: Annotated[
        str | None, Option(metavar="DURATION", help="Take the mean over this long, such as 24h.")
    ] = None,
    value: Annotated[
        float | None, Option(help="The value to count from. [default: the estimate then]")
    ] = None,
    confirm: Confirm = False,
    by: By = None,
    comment: Comment = "",
    http: Http = None,
    config: Config = None,
) -> None:
    """Count a channel's displacement from a new baseline."""
    fields = {"start": at, "end": end, "over": over, "value": value, "confirm": confirm}
    _act("baseline", config, http, by, comment, channel=channel, **fields)


def maintenance(
    channel: Channel,
    jump: Annotated[str | None, Option(metavar="ID", help="The jump's event. [default: the latest]")] = None,
    start: From = None,
    end: To = None,
    confirm: Confirm = False,
    by: By = None,
    comment: Comment = "",
    http: Http = None,
    config: Config = None,
) -> None:
    """Mark a jump, or a span of work, as no movement: displacement runs on unbroken."""
    _act(
        "maintenance",
        config,
        http,
        by,
        comment,
        channel=channel,
        event=jump,
        start=start,
        end=end,
        confirm=confirm,
    )


def exclude(
    channel: Channel,
    start: From,
    end: To,
    confirm: Confirm = False,
    by: By = None,
    comment: Comment = "",
    http: Http = None,
    config: Config = None,
) -> None:
    """Leave a span of bad readings out of a channel's history. They stay in the store."""
    _act("exclude", config, http, by, comment, channel=channel, start=start, end=end, confirm=confirm)


def enter(
    channel: str,
    value: Value,
    at: Annotated[str | None, Option(metavar="TIME", help="When it was read. [default: now]")] = None,
    confirm: Confirm = False,
    by: By = None,
    comment: Comment = "",
    http: Http = None,
    config: Config = None,
) -> None:
    """Enter a reading that was taken by hand."""
    _act("enter", config, http, by, comment, channel=channel, value=value, start=at, confirm=confirm)


def correct(
    channel: str,
    value: Value,
    at: Annotated[
        str | None, Option(metavar="TIME", help="The reading's time. [default: the latest]")
    ] = None,
    by: By = None,
    comment: Comment = "",
    http: Http = None,
    config: Config = None,
) -> None:
    """Replace a reading's value. The old one stays in the audit log."""
    _act("correct", config, http, by, comment, channel=channel, value=value, start=at)


def rename(
    channel: str,
    to: Annotated[str, Argument(help="The new name.")],
    confirm: Confirm = False,
    by: By = None,
    comment: Comment = "",
    http: Http = None,
    config: Config = None,
) -> None:
    """Give a channel a new name, with its history. Readings that come under the old name follow it."""
    _act("rename", config, http, by, comment, channel=channel, to=to, confirm=confirm)


def retire(
    channel: Channel, by: By = None, comment: Comment = "", http: Http = None, config: Config = None
) -> None:
    """Take a channel out of the alarms and the metrics. Its history stays."""
    _act("retire", config, http, by, comment, channel=channel)


def undo(
    action: Annotated[int, Argument(help="Its id in `stillmark audit`.")],
    by: By = None,
    comment: Comment = "",
    http: Http = None,
    config: Config = None,
) -> None:
    """Reverse an action."""
    _act("undo", config, http, by, comment, action=action)


def reload(http: Http = None, config: Config = None) -> None:
    """Make the daemon read its settings again. Bad ones leave the old ones running."""
    from stillmark.cli.client import Client

    waiting = Client(config, http).post("reload")["needs_restart"]
    print("Reloaded." + (f" Changes to {', '.join(waiting)} wait for a restart." if waiting else ""))


def _act(
    kind: str, config: Path | None, http: str | None, by: str | None, comment: str, **fields: object
) -> None:
    from stillmark.cli.client import Client

    author = by or getuser()
    daemon = Client(config, http, author)
    done = daemon.post("actions", kind=kind, author=author, comment=comment, **fields)
    reversal = "" if kind == "undo" else f" To reverse it: stillmark undo {done['id']}"
    members = done.get("channels", [])
    which = f" ({', '.join(members) if len(members) <= 3 else f'{len(members)} channels'})" if members else ""
    if kind in ("enter", "correct"):
        which = (
            f" at {daemon.local(done['start'])}: "
            + f"{done.get('reading', 0):g} is now " * (kind == "correct")
            + f"{done['value']:g}"
        )
    print(f"Action {done['id']}: {kind} on {done['channel']}{which}, by {done['author']}.{reversal}")
