"""Draws a network as one self-contained SVG: north up, with ellipses, blunders and displacements."""

import math
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from stillmark.arrays import Bools, Floats
from stillmark.presentation.charts.plan_view import LINE, Places, PlanView
from stillmark.survey.comparison import Comparison
from stillmark.survey.network import Role
from stillmark.survey.results import Adjustment, error_ellipses

_KEY = {
    "fixed": ("m0 -6l6 10h-12z", "fixed"),
    "datum": ("m-3.5 -3.5h7v7h-7z", "datum"),
    "adjusted": ("m-3 0a3 3 0 1 0 6 0a3 3 0 1 0 -6 0", "adjusted"),
    "moved": ("m0 -7l7 12h-14z", "moved reference"),
    "unfixed": ("m-4 -4l8 8m0 -8l-8 8", "not fixed"),
    "blunder": (LINE, "blunder"),
    "significant": (LINE, "significant"),
    "insignificant": (LINE, "not significant"),
}


def draw_adjustment(result: Adjustment, title: str) -> str:
    moved = np.isin(np.arange(len(result.coordinates)), [fault.culprit for fault in result.moved])
    drawing = _Drawing(result, title)
    drawing.precision(result.covariances, np.zeros_like(result.coordinates), "standard ellipses")
    return drawing.finish(moved)


def draw_comparison(comparison: Comparison, title: str) -> str:
    """An arrow that leaves its 95% ellipse is a significant displacement."""
    drawing, shifts = _Drawing(comparison.first, title), comparison.shifts
    covariances = np.where(np.isnan(shifts.sizes[:, :, None]), 0.0, shifts.covariances) * -2 * math.log(0.05)
    scale = drawing.precision(covariances, np.nan_to_num(shifts.sizes), "displacements and 95% ellipses")
    drawing.arrows(shifts.sizes, comparison.significant, scale)
    return drawing.finish(comparison.moved | comparison.undecided)


class _Drawing:
    def __init__(self, result: Adjustment, title: str) -> None:
        self._result, network = result, result.network
        self._notes: dict[int, str] = {}
        self._axes = -1j * np.array(network.compass)
        known = np.where(np.isnan(result.coordinates), network.coordinates, result.coordinates)
        places, lines = known[:, :2] @ self._axes, self._lines(range(len(network.observations)))
        unplaced = np.isnan(places) & np.isfinite(known[:, 2])
        self._mapped = result.adjusted[:, 0].any() or not unplaced.any()
        if not self._mapped:
            places = _schematic(len(places), lines)
        self._sheet = sheet = PlanView(places[np.isfinite(places)], title)
        self._places = sheet.places(places)
        if self._mapped:
            sheet.bar(sheet.scale, "m")
        culprits = [index for fault in result.blunders for index in (fault.culprit, *fault.ties)]
        for style, ends in (("sight", lines), ("blunder", self._lines(culprits))):
            sheet.lines(style, (self._places[[a, b]].tolist() for a, b in ends))

    def _lines(self, observations: Iterable[int]) -> list[tuple[int, int]]:
        rows = self._result.network.observations[list(observations)]
        pairs = np.concatenate(
            [np.column_stack([rows["station"], rows[end]]) for end in ("target", "backsight")]
        )
        return [(a, b) for a, b in np.unique(np.sort(pairs), axis=0).tolist() if a != b]

    def precision(self, covariances: Floats, shifts: Floats, what: str) -> float:
        """Draw ellipses, or bars for heights, at one scale with the shifts. Returns it, in pixels a metre."""
        network = self._result.network
        ellipses = error_ellipses(network, covariances)
        level = ellipses[:, 0] == 0
        ellipses[level, 0] = np.sqrt(np.maximum(covariances[level, 2, 2], 0))
        sizes = np.maximum(
            ellipses[:, 0], np.hypot(shifts[:, 0], shifts[:, 1]) + level * np.abs(shifts[:, 2])
        )
        # A station that was set up anew must not shrink all the rest to nothing.
        usual = (
            sizes[(sizes > 0) & (sizes <= 30 * np.median(sizes[sizes > 0]))] if sizes.any() else np.ones(1)
        )
        scale = np.clip(250 / math.sqrt(len(sizes)), 8, 45) / usual.max()
        for point in np.flatnonzero((ellipses[:, 0] > 0) & np.isfinite(self._places)):
            major, minor, bearing = ellipses[point]
            heading = (
                1j
                if level[point]
                else self._axes @ [math.cos(bearing), network.handedness * math.sin(bearing)]
            )
            self._sheet.ellipse(self._places[point], major * scale, minor * scale, heading)
        if sizes.any():
            what = what if not level.all() else what.replace("ellipses", "errors of height")
            self._sheet.bar(scale, f"mm: {what}", 1000)
        return float(scale)

    def arrows(self, shifts: Floats, significant: Bools, scale: float) -> None:
        plane = shifts[:, :2] @ self._axes
        arrows = np.where(np.isnan(plane), -1j * shifts[:, 2], plane) * scale
        for point in np.flatnonzero(np.isfinite(arrows + self._places)).tolist():
            style, arrow = "significant" if significant[point] else "insignificant", arrows[point]
            if significant[point]:
                figures = zip("xyz", shifts[point] * 1000, strict=True)
                self._notes[point] = (
                    " (" + ", ".join(f"d{a} {v:+.1f}" for a, v in figures if np.isfinite(v)) + " mm)"
                )
            if 1 < abs(arrow) < self._sheet.margin:
                self._sheet.arrows(style, self._places[[point]], np.array([arrow]))

    def finish(self, moved: Bools) -> str:
        sheet, network, unfixed = self._sheet, self._result.network, self._result.unfixed
        shown = np.flatnonzero(np.isfinite(self._places)).tolist()
        for point in shown:
            roles = network.roles[point]
            style = "fixed" if Role.FIXED in roles else "datum" if Role.DATUM in roles else "adjusted"
            style = "moved" if moved[point] else "unfixed" if network.names[point] in unfixed else style
            sheet.mark(style, _KEY[style][0], self._places[point])
        for point in shown:
            sheet.name(network.names[point] + self._notes.get(point, ""), self._places[point])
        return sheet.finish(
            _KEY, note="" if self._mapped else "Schematic: the points have no positions", alone=True
        )


def _schematic(count: int, lines: list[tuple[int, int]]) -> Places:
    """Points around a circle, in the order of a walk along the lines, which keeps loops and runs together."""
    neighbours = defaultdict(list)
    for a, b in lines:
        neighbours[a].append(b)
        neighbours[b].append(a)
    order: dict[int, int] = {}
    waiting = list(range(count))[::-1]
    while waiting:
        if (point := waiting.pop()) not in order:
            order[point] = len(order)
            waiting += neighbours[point]
    return -1j * np.exp(2j * np.pi * np.array([order[point] for point in range(count)]) / count)
