"""Writes docs/settings.md's lists from the models: `python -m tests.docs.settings_reference`"""

import ast
import inspect
import json
from datetime import timedelta
from functools import cache
from itertools import groupby, pairwise
from pathlib import Path
from typing import get_args, get_origin

from pydantic import SecretStr

from stillmark.config.settings import Settings, section_model
from stillmark.config.sources import Folder

PAGE = Path(__file__).parents[2] / "docs" / "settings.md"
MARK = "<!-- The rest is written by: python -m tests.docs.settings_reference -->\n"
FIRST = ("name", "match", "unit", "kind", "description")


def default(field):
    if field.is_required():
        return " (required)"
    value = field.get_default(call_default_factory=True)
    if isinstance(value, timedelta):
        seconds = value.total_seconds()
        size, unit = next(
            pair for pair in ((86400, "d"), (3600, "h"), (60, "m"), (1, "s")) if seconds % pair[0] == 0
        )
        value = f"{seconds / size:g}{unit}"
    if isinstance(value, SecretStr):
        value = value.get_secret_value()
    return "" if value in (None, (), "") else f" (`{json.dumps(value, default=str)}`)"


def choices(annotation):
    if str(get_origin(annotation)) == "typing.Literal":
        return list(get_args(annotation))
    return [choice for part in get_args(annotation) for choice in choices(part)]


def is_array(annotation):
    return get_origin(annotation) is tuple or any(map(is_array, get_args(annotation)))


@cache
def meanings(model):
    """Each field's docstring. Pydantic could read them, but would do so at each start of the program."""
    found = {}
    for base in reversed(model.__mro__):
        if base.__module__.startswith("stillmark"):
            for field, text in pairwise(ast.parse(inspect.getsource(base)).body[0].body):
                if isinstance(field, ast.AnnAssign) and isinstance(text, ast.Expr):
                    found[field.target.id] = text.value.value
    return found


def sections(model, path=(), heading="Top level"):
    """Each section's heading and its entries."""
    entries, inner = [], []
    for key, field in sorted(model.model_fields.items(), key=lambda item: item[0] not in FIRST):
        if model is Folder and key not in model.__annotations__:
            continue  # as under [files]
        meaning = " ".join(meanings(model).get(key, "").split())
        if section := section_model(model, key):
            name = ".".join((*path, key))
            inner += sections(
                section, (*path, key), f"`[[{name}]]`" if is_array(field.annotation) else f"`[{name}]`"
            )
            if not path:
                continue
        assert meaning, f"{model.__name__}.{key} has no docstring"
        if options := choices(field.annotation):
            meaning += " One of " + ", ".join(f"`{option}`" for option in options) + "."
        entries.append((f"`{key}`{'' if section else default(field)}", meaning))
    return [(heading, entries), *inner]


def lines():
    """Neighbours of one meaning share a line, and a section like the one before gives only what differs."""
    before = []
    for heading, entries in sections(Settings):
        yield f"\n## {heading}\n"
        if [key.split()[0] for key, _ in entries] == [key.split()[0] for key, _ in before]:
            yield "As above, but for:\n"
            entries = [entry for entry in entries if entry not in before]
        for meaning, alike in groupby(entries, key=lambda entry: entry[1]):
            yield f"- {', '.join(key for key, _ in alike)}: {meaning}"
        before = entries


def page():
    return PAGE.read_text().partition(MARK)[0] + MARK + "\n".join(lines()) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
