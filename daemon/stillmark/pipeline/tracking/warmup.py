"""Compiles the kernels that a site needs, so that its first readings do not wait for that."""

import gc
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from math import nan

import numpy as np

from stillmark.alarms.checks import CHECK, ESTIMATED, at_rest, run_checks
from stillmark.arrays import Floats, Rows
from stillmark.compiled import is_yet_to_be_cached
from stillmark.config.calibration import CalibrationSettings
from stillmark.config.channels import LABELS, ChannelSettings
from stillmark.config.groups import Group
from stillmark.config.settings import SiteSettings
from stillmark.engine.cadence import CADENCE, learn_waits, stale_limits
from stillmark.engine.events import E
from stillmark.engine.forecast import Forecasting
from stillmark.engine.profile import Profile, Recipe
from stillmark.engine.stage import Run
from stillmark.estimation.epochs import cut_epochs, new_roster
from stillmark.estimation.tracker.kernel import track
from stillmark.readings import Batch
from stillmark.times import DAY, END

_TICKS = np.arange(200)
_SWING = np.sin(_TICKS / 4) + 0.1 * np.sin(_TICKS**2)


class _Rehearsal:
    """A made-up history, in which every channel has swung alike."""

    def __init__(self, *, tracked: bool = True) -> None:
        self.rows = self.run(Recipe(ChannelSettings(track=tracked)), _SWING)

    def run(self, recipe: Recipe, values: Floats) -> Rows:
        profile = Profile(recipe)
        profile.restore(slot := profile.new_slot(), None)
        batch = Batch.of([("any", tick * DAY // 24, value, nan) for tick, value in enumerate(values)])
        return profile.run(batch.rows, np.full(len(values), slot), batch.names, self).rows

    def estimates(self, channel: str, start: int, end: int) -> Rows:
        return self.rows[(self.rows["time"] >= start) & (self.rows["time"] <= end)]

    def events(self, channel: str, kind: type[E], start: int, end: int) -> list[E]:
        return []


@contextmanager
def _second_compiler() -> Iterator[None]:
    """The tracker takes as long as all the rest, which another process meanwhile puts in the cache.

    Whatever that process fails to do is compiled here.
    """
    with ExitStack() as stack:
        if is_yet_to_be_cached(track) and cores() > 1:
            with suppress(OSError):
                command = [sys.executable, "-P", "-m", __name__]
                process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
                stack.callback(stack.enter_context(process).kill)
        yield


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@_second_compiler()
def warm_up(site: SiteSettings) -> None:
    # These first: the daemon's clock needs them at once, and the page would wait with it for the compiler.
    stale_limits(np.ones(2), np.ones(2))
    learn_waits(np.zeros(2, CADENCE), np.arange(2), np.ones(2))
    rehearsal = _Rehearsal()
    if site.alarms:
        _rehearse_checks(rehearsal.rows)
    # A channel's own ranges and calibration dates would turn the made-up readings away.
    uncalibrated = dict(CalibrationSettings())
    merged = (site.merged(site.entries_for(entry.match), without=LABELS) for entry in site.channels)
    for settings in {settings.model_copy(update=uncalibrated) for settings in merged}:
        if settings.has_covariates or settings.error_bound is not None or settings.turn:
            rehearsal.run(Recipe(settings), _SWING + 0.1 * np.cos(_TICKS**2))
    if site.derived or site.points or site.strings or site.tracks:
        cut_epochs(new_roster(1), np.zeros(1, np.int64), np.zeros(1), np.inf)
    for group in site.groups:
        _rehearse_group(group, rehearsal)


def _rehearse_checks(rows: Rows) -> None:
    nothing = np.zeros(len(rows), np.int64)
    run_checks(rows, nothing, nothing, np.zeros(1, CHECK), at_rest(1), ESTIMATED)


def _rehearse_all_but_the_tracker() -> None:
    rehearsal, stage = _Rehearsal(tracked=False), Forecasting()
    rows = rehearsal.rows
    stage.run(
        stage.initial[None].copy(),
        Run(rows, rows["sigma"], np.zeros(len(rows), np.int64), ["any"], rehearsal),
    )
    _rehearse_checks(rows)


def _rehearse_group(group: Group, rehearsal: _Rehearsal) -> None:
    from stillmark.engine.groups import GroupWatch

    series = {"a": rehearsal.rows, "b": rehearsal.rows, "silent": rehearsal.rows[:-10]}
    watch = GroupWatch(group, tuple(series))
    watch.derive(watch.initial.copy(), series, rehearsal, -1, END)


if __name__ == "__main__":
    gc.disable()
    _rehearse_all_but_the_tracker()
