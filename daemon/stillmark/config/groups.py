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
    """The members: a pattern, or a list of patterns."""
    step_share: Annotated[float, Field(gt=0, le=1)] = 0.5
    """The share of members that must step together for a `group_jump`."""
    infer: bool = True
    """Publish `<member>/inferred` while a member is silent."""
    remove_common_mode: bool = False
    """Publish `<name>/common` and each `<member>/local`."""
