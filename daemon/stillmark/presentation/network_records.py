"""A survey network's results as plain data for JSON. Lengths are in metres, and angles in the file's own unit."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from stillmark.survey.comparison import Comparison
from stillmark.survey.network import AXES, POSITION, Kind, Network, Role
from stillmark.survey.results import Adjustment

Record = dict[str, Any]


def adjustment_record(result: Adjustment) -> Record:
    network, layout, test = result.network, result.solution.layout, result.global_test
    observations = _observations(result)
    unobserved = (network.roles == Role.FIXED).any(axis=1) & ~network.observed.any(axis=1)
    return {
        "description": network.description,
        "method": result.method,
        "axes": network.axes,
        "angle_unit": "deg" if network.degrees else "gon",
        "points": _points(result),
        "sigma0": result.sigma0,
        "sigma0_apriori": network.sigma_apriori,
        "redundancy": result.redundancy,
        "unknowns": len(layout.columns),
        "defect": len(layout.pins),
        "global_test": test and {**test._asdict(), "confidence": network.confidence, "passed": test.passed},
        "blunders": [
            observations[fault.culprit]
            | {"left_out": not fault.ties, "alternatives": [network.describe(i) for i in fault.alternatives]}
            for fault in result.blunders
        ],
        "moved": [
            {
                "point": network.names[fault.culprit],
                "adjusted": not fault.ties,
                "alternatives": [network.names[point] for point in fault.alternatives],
                **_by_axis(
                    "d", (result.coordinates - network.coordinates)[fault.culprit] if not fault.ties else ()
                ),
            }
            for fault in result.moved
        ],
        "not_fixed": result.unfixed,
        "unobserved": [network.names[point] for point in np.flatnonzero(unobserved)],
        "left_out": [observations[index] | {"reason": reason} for index, reason in result.left_out.items()],
        "observations": observations,
    }


def comparison_record(comparison: Comparison) -> Record:
    names, shifts = comparison.first.network.names, comparison.shifts
    significant, sigmas = comparison.significant, shifts.sigmas
    compared = np.isfinite(shifts.sizes).any(axis=1) | (shifts.ranks > 0)
    unchecked = comparison.references & ~comparison.stable & ~comparison.moved & ~comparison.undecided
    groups = {
        "stable": comparison.stable,
        "moved": comparison.moved,
        "undecided": comparison.undecided,
        "unchecked": unchecked,
    }
    everyone = dict.fromkeys(names + comparison.second.network.names)
    displacements = {
        names[point]: {
            **_by_axis("d", shifts.sizes[point]),
            **_by_axis("sigma_", sigmas[point]),
            "statistic": float(shifts.statistics[point]),
            "dimensions": int(shifts.ranks[point]),
            "p_value": _number(comparison.chances[point]),
            "significant": bool(significant[point]),
        }
        for point in np.flatnonzero(compared)
    }
    return {
        "references": {
            key: [names[point] for point in np.flatnonzero(found)] for key, found in groups.items()
        },
        "congruence_p_value": _number(comparison.congruence),
        "displacements": displacements,
        "not_compared": [name for name in everyone if name not in displacements],
        "epochs": [adjustment_record(comparison.first), adjustment_record(comparison.second)],
    }


def _points(result: Adjustment) -> Record:
    network, points = result.network, {}
    roles = np.where(np.isfinite(result.coordinates), result.solution.network.roles, Role.UNUSED).tolist()
    columns = (result.coordinates, result.sigmas, result.ellipses, result.covariances)
    for point, (place, sigmas, ellipse, covariance) in enumerate(
        zip(*(c.tolist() for c in columns), strict=True)
    ):
        if not (record := _by_axis("", place)):
            continue
        record |= _by_axis("sigma_", sigmas)
        record["role"] = {
            axis: Role.NAMES[role] for axis, role in zip(AXES, roles[point], strict=True) if role
        }
        if adjusted := [axis for axis in range(3) if math.isfinite(sigmas[axis])]:
            record["covariance"] = [[covariance[i][j] for j in adjusted] for i in adjusted]
        if 0 in adjusted:
            record["ellipse"] = {
                "major": ellipse[0],
                "minor": ellipse[1],
                "bearing": ellipse[2] / network.angle_unit,
            }
        if result.limits is not None:
            pairs = zip(AXES, result.limits[point].tolist(), strict=True)
            record["limits"] = {axis: pair for axis, pair in pairs if math.isfinite(pair[0])}
        points[network.names[point]] = record
    return points


def _observations(result: Adjustment) -> list[Record]:
    network = result.network
    units = np.where(network.angular, network.angle_unit, 1.0)
    figures = {
        "value": network.observations["value"] / units,
        "sigma": network.sigmas / units,
        "residual": result.residuals / units,
        "normalised_residual": result.normalised_residuals,
        "redundancy": result.redundancy_numbers,
        "detectable_error": result.detectable_errors / units,
        "weight": result.weights,
    }
    rows = np.column_stack(list(figures.values())).tolist()
    return [
        _identity(network, index, *row) | dict(zip(figures, map(_number, rows[index]), strict=True))
        for index, row in enumerate(
            network.observations[["kind", "station", "target", "backsight", "line"]].tolist()
        )
    ]


def _identity(
    network: Network, index: int, kind: int, station: int, target: int, backsight: int, line: int
) -> Record:
    ends = {"from": station, "backsight": backsight, "to": target}
    if kind != Kind.ANGLE:
        del ends["backsight"]
    if POSITION[kind]:
        del ends["from"]
    names = {key: network.names[point] for key, point in ends.items()}
    return {
        "name": network.describe(index),
        "kind": Kind(kind).label,
        **names,
        "line": line if line > 0 else None,
    }


def _by_axis(prefix: str, values: Iterable[float]) -> Record:
    return {
        prefix + axis: float(value) for axis, value in zip(AXES, values, strict=False) if math.isfinite(value)
    }


def _number(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
