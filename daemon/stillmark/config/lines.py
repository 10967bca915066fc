"""Instruments along a line: a string of inclinometer segments, and a track's pairs of prisms."""

import re
from collections import Counter
from itertools import accumulate, pairwise
from typing import Annotated, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from stillmark.config.base import Name, Section

MAX_MEMBERS = 1000
RAIL_CENTRES = 1.5
"""Metres between the rails of standard gauge, over which cant is stated."""
Profiles = dict[str, list[tuple[float, str]]]
"""For each quantity, the place in metres and the name of each of its channels, in order."""


def _expanded(names: object) -> object:
    """
    >>> _expanded("rail/L{09..11}/height")
    ['rail/L09/height', 'rail/L10/height', 'rail/L11/height']
    """
    if not isinstance(names, str):
        return names
    found = re.fullmatch(r"([^{}]*)\{(\d{1,9})\.\.(\d{1,9})\}([^{}]*)", names)
    if not found:
        raise ValueError('write a list of channels, or one name with a range, as in "wall/ipi/{01..20}"')
    before, first, last, after = found.groups()
    if abs(int(last) - int(first)) >= MAX_MEMBERS:
        raise ValueError(f"a range may hold {MAX_MEMBERS} channels at most")
    step, width = 1 if int(first) <= int(last) else -1, min(len(first), len(last))
    return [f"{before}{number:0{width}}{after}" for number in range(int(first), int(last) + step, step)]


Names = Annotated[tuple[Name, ...], BeforeValidator(_expanded), Field(min_length=1, max_length=MAX_MEMBERS)]
Metres = Annotated[float, Field(ge=0.01, le=10_000)]
Place = Annotated[float, Field(ge=-1e7, le=1e7)]


class Line(Section):
    axis: ClassVar[str]
    name: Name
    """The new channels' prefix."""

    @property
    def members(self) -> tuple[str, ...]:
        raise NotImplementedError

    @property
    def profiles(self) -> Profiles:
        raise NotImplementedError

    def members_at(self, index: int) -> tuple[str, ...]:
        """Those whose position on the plan is that of each profile's channel with this index."""
        raise NotImplementedError

    def _named(self, **places: list[float]) -> Profiles:
        def name(quantity: str, place: float) -> str:
            return f"{self.name}/{quantity}/{round(place, 3) + 0.0:.12g}"

        return {key: [(place, name(key, place)) for place in along] for key, along in places.items()}

    @model_validator(mode="after")
    def _check_members(self) -> Self:
        name, count = Counter(self.members).most_common(1)[0]
        if count > 1:
            raise ValueError(f"{name} is named twice")
        return self


class String(Line):
    """An in-place inclinometer. It gives `<name>/incremental/<depth>` and `<name>/cumulative/<depth>`, in mm."""

    axis: ClassVar[str] = "depth"
    segments: Names
    """From the top down: a list, or a range such as `"wall/ipi/{01..20}"`."""
    reads: Literal["degrees", "radians", "sine", "mm/m", "incremental", "cumulative"]
    """What they give after calibration: a tilt, or a displacement in mm, of the segment alone or summed."""
    length: Metres | tuple[Metres, ...]
    """Of each segment, in metres: one number, or a list."""
    top: Place = 0.0
    """The depth of the string's top, in metres."""
    fixed: Literal["bottom", "top"] = "bottom"
    """The end that does not move."""

    @property
    def members(self) -> tuple[str, ...]:
        return self.segments

    def members_at(self, index: int) -> tuple[str, ...]:
        return self.segments[index], self.segments[0]

    @property
    def lengths(self) -> tuple[float, ...]:
        return self.length if isinstance(self.length, tuple) else (self.length,) * len(self.segments)

    @property
    def profiles(self) -> Profiles:
        """A segment's depth is that of its end which is further from the fixed one."""
        joints = list(accumulate(self.lengths, initial=self.top))
        depths = joints[:-1] if self.fixed == "bottom" else joints[1:]
        return self._named(incremental=depths, cumulative=depths)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.lengths) != len(self.segments):
            raise ValueError(f"there are {len(self.segments)} segments, but {len(self.lengths)} lengths")
        return self


class Track(Line):
    """Pairs of prisms along a railway. It gives `<name>/cant/<chainage>`, and `twist` and `settlement`, in mm."""

    axis: ClassVar[str] = "chainage"
    left: Names
    """The rail's heights, in order: a list, or a range."""
    right: Names
    """The rail's heights, in order: a list, or a range."""
    reads: Literal["m", "mm"]
    """The unit of the heights, after calibration."""
    spacing: Metres | None = None
    """Metres from each pair to the next."""
    start: Place = 0.0
    """The first pair's chainage, in metres."""
    chainages: tuple[Place, ...] = ()
    """Instead of `spacing` and `start`: each pair's chainage."""
    twist_base: Metres | None = None
    """Twist is the change of cant over this many metres. If unset, from each pair to the next."""
    width: Metres = RAIL_CENTRES
    """Metres between the prisms of a pair. Cant is scaled from this to 1.5 m."""

    @property
    def members(self) -> tuple[str, ...]:
        return self.left + self.right

    def members_at(self, index: int) -> tuple[str, ...]:
        return self.left[index], self.right[index]

    @property
    def places(self) -> list[float]:
        spacing = self.spacing or 0.0
        return list(self.chainages) or [self.start + spacing * i for i in range(len(self.left))]

    @property
    def profiles(self) -> Profiles:
        """Twist is named for the start of its base."""
        places = self.places
        starts = [place for place in places[:-1] if place + (self.twist_base or 0) <= places[-1] + 1e-6]
        return self._named(cant=places, twist=starts, settlement=places)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if bool(self.chainages) == (self.spacing is not None) or (self.chainages and self.start):
            raise ValueError("give either `spacing` (and `start`) or `chainages`")
        if not len(self.left) == len(self.right) == len(self.places):
            counts = f"{len(self.left)} left and {len(self.right)} right prisms"
            raise ValueError(f"there are {counts}, at {len(self.places)} chainages")
        if any(far - near < 0.01 for near, far in pairwise(self.places)):
            raise ValueError("each chainage must be higher than the one before")
        if self.twist_base and not self.profiles["twist"]:
            raise ValueError("`twist_base` is longer than the track")
        return self
