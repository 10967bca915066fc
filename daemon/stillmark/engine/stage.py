"""The two shapes that the engine's parts take.

A *stage* fills in a channel's estimates: calibrate, track, displace. A *derivation* makes the readings of
new channels from the estimates of others. Either keeps all that it knows in one `named` record, which the
pipeline checkpoints and rewinds, and either gives bit-identical results however its input is batched.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stillmark.arrays import Bools, Floats, Ints, Rows
from stillmark.engine.events import E, Event, Jump
from stillmark.engine.records import ESTIMATE
from stillmark.flags import Flag
from stillmark.readings import Reading, Reason, Reject


class History(Protocol):
    """What the engine has said so far. Both ends of a span are included, and results are in time order."""

    def estimates(self, channel: str, start: int, end: int) -> Rows: ...

    def events(self, channel: str, kind: type[E], start: int, end: int) -> list[E]: ...


class NoHistory:
    def estimates(self, channel: str, start: int, end: int) -> Rows:
        return np.empty(0, ESTIMATE)

    def events(self, channel: str, kind: type[E], start: int, end: int) -> list[E]:
        return []


@dataclass
class Run:
    """Readings of channels that share their settings, on their way through the stages."""

    rows: Rows
    """ESTIMATE rows, in time order within each channel. They start with `value` raw and the rest NaN."""
    stated_sigma: Floats
    """Each reading's own sigma, or NaN."""
    slots: Ints
    """For each reading, the row of the stage's `states` that belongs to its channel."""
    names: Sequence[str]
    """Channel names, indexed by the `channel` column."""
    history: History
    events: list[Event] = field(default_factory=list)
    rejects: list[Reject] = field(default_factory=list)
    components: Rows | None = None
    """Of points, shape (components, readings): each component's latest estimate at each reading."""

    def at(self, index: int) -> tuple[str, int]:
        """The channel and time of an event that the reading at `index` decided."""
        return self.names[self.rows["channel"][index]], int(self.rows["time"][index])

    def jumps(self) -> Iterator[tuple[int, Jump]]:
        """Each jump, after the index of the reading that confirmed it."""
        jumps = {(event.channel, event.time): event for event in self.events if isinstance(event, Jump)}
        for i in np.flatnonzero(self.rows["flags"] & Flag.JUMP).tolist() if jumps else ():
            if jump := jumps.get(self.at(i)):
                yield i, jump

    def reject(self, unusable: Bools, reason: Reason, detail: str) -> None:
        """Take readings out of the run. They stay in the store, so corrected settings bring them back."""
        if unusable.any():
            for channel, time, value in self.rows[["channel", "time", "value"]][unusable].tolist():
                self.rejects.append(Reject(reason, f"{value:g}: {detail}", "", self.names[channel], time))
            self.keep(~unusable)

    def keep(self, wanted: Bools) -> None:
        self.rows, self.slots = self.rows[wanted], self.slots[wanted]
        self.stated_sigma = self.stated_sigma[wanted]


def named(**fields: ArrayLike) -> Rows:
    """A state, from the first value of each of its fields. All are made of 8-byte numbers.

    >>> named(count=0.0, latest=[1.0, 2.0])["latest"]
    array([1., 2.])
    """
    values = {name: np.asarray(value) for name, value in fields.items()}
    state = np.empty((), [(name, value.dtype, value.shape) for name, value in values.items()])
    for name, value in values.items():
        state[name] = value
    return state


def as_floats(state: NDArray[Any]) -> Floats:
    """A view, whatever its fields. The store knows states only so."""
    return state.reshape(-1).view(np.float64)


class Stage:
    version: int = 1
    """Raise it when the results or the state's meaning change: each channel that has the stage is then rebuilt."""
    initial: NDArray[Any] = np.empty(0)
    """The state of a channel that has had no reading."""
    inputs: tuple[str, ...] = ()
    """Other channels that it looks up in the history, no later than the epoch of the reading in hand."""

    def run(self, states: NDArray[Any], run: Run) -> None:
        """Advance `states[run.slots]` and fill in `run.rows`, both in place. The run is never empty."""
        raise NotImplementedError

    def resumed(self, time: int, reference: float, offset: float) -> NDArray[Any]:
        """The state to start from once the readings before `time` are deleted, given what they had led to."""
        return self.initial


class Output(NamedTuple):
    unit: str = ""
    tracked: bool = True
    """If not, the estimate is the reading itself, with its sigma; and its silence raises nothing."""
    flags: Flag = Flag(0)
    baseline: float | None = None
    vital: bool = False
    """Its silence is an alarm, since it can fall silent while its inputs raise none."""
    components: tuple[str, ...] = ()
    """Of a point: the channels whose estimates make up its own."""
    inferring: bool = False
    """A reading with a sigma rests in part on a guess, which has that sigma."""
    aside: bool = False
    """It is another sort of quantity than its neighbours, so a pattern reaches it only by naming its last level."""


class Derived(NamedTuple):
    readings: list[Reading]
    events: list[Event]
    cursor: int
    """Inputs up to this time are used up, and all the readings and events lie at or before it."""
    wait: float = 0.0
    """Seconds that the rest of an epoch may take, beyond the usual wait."""


class Derivation:
    name: str
    """Unique, such as "group dam"."""
    definition: str
    """Changes whenever its settings would change its results: the history is then derived again."""
    version: int = 1
    """Raise it when the code would."""
    inputs: tuple[str, ...]
    outputs: Mapping[str, Output]
    initial: Floats = np.empty(0)
    lookback: int = 0
    """How far before `after` it needs to see its inputs."""
    wait: float = 2.0
    """Seconds to wait for an input that lags behind the others."""
    epochs_at_once: int | None = None
    """Set if each is so costly that more would hold up an alarm."""
    tracks_inputs: bool = True
    """False if the inputs mean nothing by themselves, as with a total station's directions."""

    def derive(
        self, state: Floats, series: Mapping[str, Rows], history: History, after: int, complete: int
    ) -> Derived:
        """Use up what can be used of the inputs later than `after`, the cursor that it last returned.

        `series` holds each input's estimates from `after - lookback` on. Up to the time `complete` none is
        missing; later ones may be. `complete` is END once the wait is over.
        """
        raise NotImplementedError


def signature(part: Stage | Derivation) -> str:
    """Names the code behind a saved state: a state with another signature is not used."""
    return f"{type(part).__name__} {part.version} {part.initial.dtype.descr} {part.initial.shape}"
