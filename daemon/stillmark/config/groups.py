"""Channels that move together, or share a reference or an instrument."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from stillmark.config.base import Name, Pattern, Section


def _listed(patterns: object) -> object:
    return (patterns,) if isinstance(patterns, str) else patterns


class Group(Section):
    name: Name
    """The channel of the group's events."""
    match: Annotated[tuple[Pattern, ...], BeforeValidator(_listed), Field(min_length=1)]
    """The members: a pattern over channel names, or a list of patterns."""
    step_share: Annotated[float, Field(gt=0, le=1)] = 0.5
    """The share of the reporting members, two at least, that must step together to raise a `group_jump`."""
    infer: bool = True
    """While a member is silent, publish its value inferred from the others as `<member>/inferred`."""
    remove_common_mode: bool = False
    """Publish the members' shared movement as `<name>/common`, and each without it as `<member>/local`."""
