"""The `stillmark` command: its subcommands, and the exit status of each kind of failure."""

import sys

import typer

from stillmark.errors import InputError, OperationError

app = typer.Typer(
    help="Deformation monitoring without tuning. Start with: stillmark demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def main() -> None:
    try:
        app()
    except (InputError, OperationError) as error:
        print(f"stillmark: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
