"""Profiles along a line: an inclinometer string's deflection, and a track's cant, twist and settlement.

A member that is silent or stuck is taken to move as its neighbours do. What rests on that guess carries its sigma.
"""

import numpy as np

from stillmark.arrays import Bools, Floats, Record, or_zero
from stillmark.config.lines import RAIL_CENTRES, Line, String, Track
from stillmark.engine.epochs import ByEpoch, Epochs
from stillmark.engine.events import Event
from stillmark.engine.first_readings import JUDGED, SETTLING
from stillmark.engine.stage import History, Output
from stillmark.estimation.groups.neighbours import bridge, new_bridge
from stillmark.flags import Flag
from stillmark.readings import MAX_MAGNITUDE, Reading

_MM = 1000.0
_FAR = 10.0
"""In sigmas, which a few readings may put far too low."""


class LineProfiles(ByEpoch):
    def __init__(self, kind: str, line: Line, bridged: int) -> None:
        """`bridged` is how many quantities are carried over the gaps, each with a value at each place."""
        self.name, self.definition = f"{kind} {line.name}", line.model_dump_json()
        channels = [channel for profile in line.profiles.values() for _, channel in profile]
        self.outputs = dict.fromkeys(channels, Output("mm", inferring=True))
        count = len(line.members)
        super().__init__(
            line.members,
            counts=np.zeros(count),  # of each member's readings
            firsts=np.zeros(count),  # its baseline at the first of them
            judged=np.zeros(count),  # and once that one could be judged
            zeros=np.zeros(count),
            doubted=np.zeros((2, count)),  # its latest reading, and the one before
            bridges=[new_bridge(count // bridged)] * bridged,
        )

    def use(self, state: Record, epochs: Epochs, history: History) -> tuple[list[Reading], list[Event]]:
        flags, zeros = or_zero(epochs.latest("flags")).astype(np.int64), _zeros(state, epochs)
        is_lone = _lone_blunders(state["doubted"], flags & Flag.BLUNDER > 0, epochs.present)
        read = epochs.values()
        values = np.array(
            [read, np.where(is_lone, epochs.latest("estimate") - epochs.latest("offset"), read)]
        )
        values[:, (flags & Flag.STUCK > 0) | ~np.isnan(epochs.missed)] = np.nan
        noise = or_zero(epochs.latest("noise"))
        moved, sigmas = self._profiles(state["bridges"], values, zeros, noise)
        usable = (np.abs(moved) <= MAX_MAGNITUDE) & ~np.isnan(values[0]).all(axis=1, keepdims=True)
        channels, (epoch, output) = list(self.outputs), np.nonzero(usable)
        columns = epochs.times[epoch], moved[usable], np.where(sigmas > 0, sigmas, np.nan)[usable]
        names = map(channels.__getitem__, output.tolist())
        return list(zip(names, *(column.tolist() for column in columns), strict=True)), []

    def _profiles(
        self, bridges: Floats, values: Floats, zeros: Floats, noise: Floats
    ) -> tuple[Floats, Floats]:
        """A column for each output: its movement in mm, and the sigma of the guesses in it, or 0.

        `values` holds two tables: as read, and with lone blunders mended.
        """
        raise NotImplementedError


class StringProfiles(LineProfiles):
    def __init__(self, string: String) -> None:
        super().__init__("string", string, bridged=1)
        self._reads, self._lengths = string.reads, np.array(string.lengths)
        self._places = np.cumsum(self._lengths) - self._lengths / 2
        self._outward = slice(None, None, -1 if string.fixed == "bottom" else 1)

    def _profiles(
        self, bridges: Floats, values: Floats, zeros: Floats, noise: Floats
    ) -> tuple[Floats, Floats]:
        outward, moved = self._outward, self._offsets(values) - self._offsets(zeros)
        noise = self._offsets(noise)
        if self._reads == "cumulative":
            total, sigmas = _bridged(bridges[0], self._places, moved, noise)
            each = np.diff(total[:, outward], prepend=0.0)[:, outward]
            inner = np.pad(sigmas[:, outward], ((0, 0), (1, 0)))[:, :-1][:, outward]
            return np.hstack([each, total]), np.hstack([np.hypot(sigmas, inner), sigmas])
        # It is the tilt that runs on from one segment to the next, whatever their lengths.
        each, sigmas = (
            np.array(_bridged(bridges[0], self._places, moved / self._lengths, noise / self._lengths))
            * self._lengths
        )
        # The guesses for neighbouring segments err together, so their sigmas add.
        total, total_sigmas = (np.cumsum(part[:, outward], axis=1)[:, outward] for part in (each, sigmas))
        return np.hstack([each, total]), np.hstack([sigmas, total_sigmas])

    def _offsets(self, values: Floats) -> Floats:
        """Of each segment's one end from its other, in mm: length × sin(tilt)."""
        match self._reads:
            case "degrees":
                return _MM * self._lengths * np.sin(np.radians(values))
            case "radians":
                return _MM * self._lengths * np.sin(values)
            case "sine":
                return _MM * self._lengths * values
            case "mm/m":
                return self._lengths * values
        return values


class TrackProfiles(LineProfiles):
    def __init__(self, track: Track) -> None:
        super().__init__("track", track, bridged=2)
        self._scale, self._widening = _MM if track.reads == "m" else 1.0, RAIL_CENTRES / track.width
        self._places = places = np.array(track.places)
        starts = np.arange(len(track.profiles["twist"]))
        ends = places[starts] + track.twist_base if track.twist_base else places[starts + 1]
        # Twist is linear in the cants: that at the base's far end, interpolated, less that at its start.
        self._far = np.interp(ends.round(6), places.round(6), np.arange(len(places)))

    def _profiles(
        self, bridges: Floats, values: Floats, zeros: Floats, noise: Floats
    ) -> tuple[Floats, Floats]:
        left, right = np.split((values - zeros) * self._scale, 2, axis=-1)
        noise = np.hypot(*np.hsplit(noise * self._scale, 2))
        cants, heights = bridges
        tilt, tilt_sigma = _bridged(cants, self._places, left - right, noise)
        # With one prism of a pair lost, the other still tells the settlement.
        halves = np.where(np.isnan(left - right), tilt, left - right) / 2
        middle = np.where(np.isnan(left), right + halves, left - halves)
        middle, middle_sigma = _bridged(heights, self._places, middle, noise / 2)
        cant, cant_sigma = tilt * self._widening, tilt_sigma * self._widening
        count = len(self._far)
        twist, twist_sigma = self._at_far_ends(cant) - cant[:, :count], self._at_far_ends(cant_sigma)
        return (
            np.hstack([cant, twist, -middle]),
            np.hstack(
                [
                    cant_sigma,
                    np.hypot(twist_sigma, cant_sigma[:, :count]),
                    np.hypot(middle_sigma, tilt_sigma / 2),
                ]
            ),
        )

    def _at_far_ends(self, table: Floats) -> Floats:
        share = self._far % 1
        return (1 - share) * table[:, np.floor(self._far).astype(int)] + share * table[
            :, np.ceil(self._far).astype(int)
        ]


def _bridged(state: Floats, places: Floats, tables: Floats, noise: Floats) -> tuple[Floats, Floats]:
    """The readings, and guesses in their gaps. A guess lasts, so it would repeat a blunder until that raised."""
    read, mended = tables
    filled, sigmas = bridge(state, places, mended, noise)
    return np.where(np.isnan(read), filled, read), sigmas


def _lone_blunders(held: Floats, doubted: Bools, present: Bools) -> Bools:
    """The first doubted reading of a run. A second may well be movement, and a shear soon cuts the cable."""
    earlier = np.vstack([held[0], doubted[:-1]])
    held[0] = doubted[-1]
    return doubted & (_carried_on(held[1], earlier, present) == 0)


def _zeros(state: Record, epochs: Epochs) -> Floats:
    """Each member's first reading, or its stated baseline. A later baseline would step the profiles.

    The member's own baseline is followed only while it finds that its first reading was a blunder.
    """
    counts = state["counts"] + np.cumsum(epochs.present, axis=0)
    baselines = epochs.latest("estimate") - epochs.latest("displacement") - epochs.latest("offset")
    firsts = _carried_on(state["firsts"], baselines, counts <= 1)
    judged = _carried_on(state["judged"], baselines, counts <= JUDGED)
    # A mean differs from the first reading in any case.
    sound = np.where(np.abs(judged - firsts) > _FAR * epochs.latest("noise"), judged, firsts)
    sound = np.where(epochs.latest("baseline_error") == 1, baselines, sound)
    state["counts"] = counts[-1]
    return _carried_on(state["zeros"], sound, counts <= SETTLING)


def _carried_on(held: Floats, table: Floats, taken: Bools) -> Floats:
    """Down each column, the latest number taken. `held` has those from before, and is brought up to date."""
    latest = np.maximum.accumulate(np.where(taken, np.arange(len(table))[:, None] + 1, 0))
    carried = np.take_along_axis(np.vstack([held, table]), latest, axis=0)
    held[:] = carried[-1]
    return carried
