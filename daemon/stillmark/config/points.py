"""A point: coordinates that move as one vector."""

from typing import Annotated

from pydantic import Field

from stillmark.config.base import Name, Section


class Point(Section):
    name: Name
    """The [point's](site.md#points) channel."""
    components: Annotated[tuple[Name, ...], Field(min_length=2, max_length=3)]
    """Its coordinates' channels, in one unit: east, north and, in 3D, up."""
