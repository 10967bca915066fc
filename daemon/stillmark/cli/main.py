"""The `stillmark` command: its subcommands, and the exit status of each kind of failure."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from stillmark.cli import act, adjust, check, demo, export, fit, look, notify, replay, report, run, stores
from stillmark.errors import InputError, OperationError

app = typer.Typer(
    help="Deformation monitoring without tuning. Start with: stillmark demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

COMMANDS: list[Callable[..., None]] = [
    demo.demo, run.run, replay.replay, report.report, check.check, notify.notify, fit.fit, adjust.adjust,
    stores.import_, export.export, stores.backup,
    look.status, look.history, look.events, look.rejects, look.undelivered, look.audit,
    act.acknowledge, act.shelve, act.unshelve, act.baseline, act.maintenance, act.exclude, act.retire,
    act.undo, act.reload, act.enter, act.correct, act.rename,
]  # fmt: skip
for command in COMMANDS:
    # A negative reading is no option.
    takes_a_number = {"ignore_unknown_options": command in (act.enter, act.correct)}
    app.command(command.__name__.rstrip("_"), context_settings=takes_a_number)(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"Stillmark {version('stillmark')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the release.")] = False,
) -> None:
    pass


def _tune_the_process() -> None:
    # The libraries and a batch of readings are a great many objects, and hardly any of them are garbage.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    # Our threads often let go of the GIL; at the default they would wait 5 ms each time to get it back.
    sys.setswitchinterval(0.0005)
    # Our matrices are small, and OpenBLAS's idle threads would spin on the cores that tracking needs.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def main() -> None:
    _tune_the_process()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A name may hold what the terminal cannot show.
    try:
        app()
    except (InputError, OperationError) as error:
        print(f"stillmark: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
