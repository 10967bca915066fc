"""Whose files fed each channel that has no prefix, so that another station's like columns do not run on in it."""

from collections.abc import Callable, Iterator, Mapping, MutableMapping
from typing import Any

from stillmark.errors import InputError
from stillmark.formats.part import Part
from stillmark.readings import Batch

_OWNERS = "stations of files"


def claiming(
    read: Callable[[Part], Iterator[Batch]], memory: MutableMapping[str, Any], part: Part
) -> Iterator[Batch]:
    """Reads the part, unless its channels are another station's."""
    for batch in read(part):
        owners, owner = memory.get(_OWNERS, {}), _owner(part)
        if owner and (
            taken := next((name for name in batch.names if owners.get(name, owner) != owner), None)
        ):
            raise InputError(
                f"{part.path} is of {owner}, but the channel {taken} holds readings of {owners[taken]}: "
                "give it a prefix with `station` under [files]"
            )
        note(batch.names, part, memory)
        yield batch


def _owner(part: Part) -> str:
    return part.station or ("" if part.names_channels else part.serial)


def note(names: list[str], part: Part, memory: MutableMapping[str, Any]) -> None:
    owners, owner = memory.get(_OWNERS, {}), _owner(part)
    if owner and any(owners.get(name) != owner for name in names):
        memory[_OWNERS] = owners | dict.fromkeys(names, owner)


def held_by_others(part: Part, memory: Mapping[str, Any]) -> list[str]:
    return [name for name, owner in memory.get(_OWNERS, {}).items() if _owner(part) not in ("", owner)]
