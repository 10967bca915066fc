"""A survey network as a derivation: observations in, coordinates and findings out."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np

from stillmark.arrays import Bools, Floats, Record, Rows
from stillmark.config.networks import NetworkSettings
from stillmark.engine.events import (
    EpochFailed,
    Event,
    ObservationBlunder,
    PointsNotFixed,
    ReferenceMoved,
    ReferenceRestored,
    ReferencesDisagree,
)
from stillmark.engine.networks.epochs import closed_epochs
from stillmark.engine.networks.stability import MEMORY, StabilityAnalysis, Survey
from stillmark.engine.stage import Derivation, Derived, History, Output, as_floats, named
from stillmark.errors import InputError
from stillmark.readings import Reading
from stillmark.survey.network import AXES, DEGREE, GON, MAX_LENGTH, POSITION, SIGMA_RANGE, Kind, Network, Role
from stillmark.times import micros
from stillmark.topics import MAX_NAME_LENGTH, channel_name


def observation_channels(name: str, network: Network) -> list[str]:
    """The channel of each observation. Where one is repeated, the later ones end in _2, _3 and so on."""
    channels, counts = [], Counter[str]()
    for kind, station, target, backsight, *_ in network.observations.tolist():
        if POSITION[kind]:
            points, label = [target], f"observed_{Kind(kind).label}"
        else:
            points, label = [station, *([backsight] if kind == Kind.ANGLE else []), target], Kind(kind).label
        channel = channel_name("/".join([name, *(network.names[point] for point in points), label]))
        counts[channel] += 1
        channels.append(channel if counts[channel] == 1 else f"{channel}_{counts[channel]}")
    return channels


class NetworkEpochs(Derivation):
    tracks_inputs = False
    epochs_at_once = 16

    def __init__(self, settings: NetworkSettings, network: Network) -> None:
        self._title, self._network, self._analysis = settings.name, network, StabilityAnalysis(network)
        self._timeout = micros(settings.timeout)
        degrees = settings.angle_unit == "deg" if settings.angle_unit else network.degrees
        self._angle_unit = "deg" if degrees else "gon"
        self._units = np.where(network.angular, DEGREE if degrees else GON, 1.0)
        self._channels = observation_channels(settings.name, network)
        self._arriving = np.flatnonzero(~self._analysis.control)
        self._points = [channel_name(f"{settings.name}/{point}") for point in network.names]
        self._observed = network.observed & (network.roles != Role.UNUSED)

        self.name = f"network {settings.name}"
        self.definition = f"{self._timeout} {degrees} {_digest(network)}"
        self.wait = settings.timeout.total_seconds()
        points = len(network.names)
        state = named(memory=np.zeros(points, MEMORY), unfixed=np.zeros(points), undecided=np.zeros(points))
        self.initial, self._layout = as_floats(state), state.dtype
        self.inputs = tuple(self._channels[index] for index in self._arriving)
        self.outputs = {
            **{
                f"{self._points[point]}/{AXES[axis]}": Output("m", vital=True)
                for point, axis in np.argwhere(self._observed)
            },
            **{f"{settings.name}/{figure}": Output(tracked=False) for figure in ("sigma_ratio", "missing")},
        }
        if len(longest := max((*self.inputs, *self.outputs), key=len)) > MAX_NAME_LENGTH:
            raise InputError(f"the channel {longest} is too long: shorten the network's or its points' names")

    def derive(
        self, state: Floats, series: Mapping[str, Rows], history: History, after: int, complete: int
    ) -> Derived:
        parts = [series[name][series[name]["time"] > after] for name in self.inputs]
        times, values, sigmas = (
            np.concatenate([p[column] for p in parts]) for column in ("time", "value", "sigma")
        )
        order = np.argsort(times, kind="stable")
        slots = np.repeat(np.arange(len(parts)), list(map(len, parts)))[order]
        stations = self._network.observations["station"][self._arriving].tolist()

        readings: list[Reading] = []
        events: list[Event] = []
        for epoch in closed_epochs(times[order].tolist(), slots.tolist(), stations, self._timeout, complete):
            members, at = order[epoch.members], self._arriving[slots[epoch.members]]
            observed = np.full((2, len(self._units)), np.nan)
            observed[:, at] = values[members] * self._units[at], sigmas[members] * self._units[at]
            time, after = int(times[members[-1]]), epoch.end
            readings.append((f"{self._title}/missing", time, float(len(self.inputs) - len(members)), np.nan))
            self._adjust(state.view(self._layout)[0], time, observed[0], observed[1], readings, events)
        return Derived(readings, events, after)

    def _adjust(
        self,
        state: Record,
        time: int,
        values: Floats,
        sigmas: Floats,
        readings: list[Reading],
        events: list[Event],
    ) -> None:
        unfixed, undecided = state["unfixed"], state["undecided"]
        values[np.abs(values) > MAX_LENGTH] = np.nan
        try:
            survey = self._analysis.survey(
                state["memory"], values, np.where(sigmas > 0, np.clip(sigmas, *SIGMA_RANGE), np.nan)
            )
        except InputError as error:
            events.append(EpochFailed(self._title, time, reason=str(error)))
            return
        for point, axis in np.argwhere(self._observed & np.isfinite(survey.coordinates)).tolist():
            value, sigma = survey.coordinates[point, axis].item(), survey.sigmas[point, axis].item()
            readings.append(
                (f"{self._points[point]}/{AXES[axis]}", time, value, sigma if sigma > 1e-9 else np.nan)
            )
        if test := survey.adjustment.global_test:
            readings.append((f"{self._title}/sigma_ratio", time, test.ratio, np.nan))

        events += self._findings(survey, time)
        lacking = (self._observed & np.isnan(survey.adjustment.coordinates)).any(axis=1)
        for kind, before, now in (
            (PointsNotFixed, unfixed, lacking),
            (ReferencesDisagree, undecided, survey.undecided),
        ):
            if (now > before).any():
                events.append(kind(self._title, time, points=self._names(now)))
            before[:] = now

    def _findings(self, survey: Survey, time: int) -> Iterator[Event]:
        for fault, size in survey.blunders:
            if (index := fault.culprit) < len(self._channels):
                yield ObservationBlunder(
                    self._channels[index],
                    time,
                    observation=self._network.describe(index),
                    size=size / float(self._units[index]) if np.isfinite(size) and not fault.ties else None,
                    unit=self._angle_unit if self._units[index] != 1 else "m",
                    alternatives=[survey.adjustment.network.describe(other) for other in fault.alternatives],
                )
        for kind, found in ((ReferenceMoved, survey.moved), (ReferenceRestored, survey.restored)):
            for point in np.flatnonzero(found):
                moved, sigmas = (
                    {
                        axis: value
                        for axis, value in zip(AXES, vector[point].tolist(), strict=True)
                        if np.isfinite(value)
                    }
                    for vector in (survey.coordinates - self._analysis.baseline, survey.sigmas)
                )
                yield kind(
                    self._points[point],
                    time,
                    point=self._network.names[point],
                    displacement=moved,
                    sigmas=sigmas,
                )

    def _names(self, points: Bools) -> list[str]:
        return [self._network.names[point] for point in np.flatnonzero(points)]


def _digest(network: Network) -> str:
    """Changes with whatever in the file bears on the results, and so not with comments or blank lines."""
    rows, covariance = network.observations.copy(), network.covariance
    rows["line"] = 0
    arrays = network.coordinates, network.roles, network.bounds, rows, covariance.data, covariance.indices
    words = repr((network.names, network.axes, network.clockwise)).encode()
    return hashlib.sha256(b"".join([words, *(array.tobytes() for array in arrays)])).hexdigest()[:16]
