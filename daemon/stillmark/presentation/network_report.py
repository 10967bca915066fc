"""A survey network's results as text for people. What needs attention comes first."""

from collections.abc import Iterator, Sequence

from stillmark.presentation.network_records import Record
from stillmark.survey.network import AXES, Kind

_SMALL_ANGLES = {"gon": ("cc", 10_000), "deg": ('"', 3600)}
_ANGULAR = {kind.label for kind in Kind if kind.angular}
_COMPASS = {"n": "north", "e": "east", "s": "south", "w": "west"}
_LARGE_RESIDUAL = 3.29
"""The normalised residual that a sound observation exceeds once in a thousand."""


def adjustment_report(record: Record) -> str:
    return _join(
        [record["description"]],
        _summary(record),
        _section("Findings", list(_findings(record)) or ["None."]),
        _section("Points (m; sigmas and standard ellipses in mm)", _points(record)),
        _section("Limits that the prior bounds guarantee (m)", _limits(record)),
        _section("Observations", _observations(record)),
    )


def comparison_report(record: Record) -> str:
    words = {
        "stable": "Held still",
        "moved": "Moved",
        "undecided": "One of these moved, and the network cannot tell which",
        "unchecked": "Held, but nothing checks them",
    }
    verdicts = [f"{words[key]}: {', '.join(names)}" for key, names in record["references"].items() if names]
    if (chance := record["congruence_p_value"]) is not None:
        verdicts.append(f"Congruence of all reference points: p = {chance:.2g}")
    epochs = [
        _section(f"{title} epoch", [*_summary(epoch), *_findings(epoch)])
        for title, epoch in zip(("First", "Second"), record["epochs"], strict=True)
    ]
    return _join(
        _section("Reference points", verdicts),
        _section("Displacements, second epoch less first (mm)", _displacements(record)),
        [f"Not compared: {', '.join(record['not_compared'])}"] if record["not_compared"] else [],
        *epochs,
    )


def _findings(record: Record) -> Iterator[str]:
    for blunder in record["blunders"]:
        unit, factor = _small_unit(record, blunder)
        text = f"Blunder: the {_located(blunder)}"
        if not blunder["left_out"]:
            others = " or the ".join(blunder["alternatives"])
            yield f"{text}, or the {others}. The network cannot tell which, so they lost weight together."
            continue
        if blunder["residual"] is not None:
            size = -blunder["residual"] * factor
            text += f" reads {abs(size):.1f} {unit} too {'high' if size > 0 else 'low'}"
        others = "".join(f" It might instead be the {other}." for other in blunder["alternatives"])
        yield f"{text}, and was left out.{others}"
    for point in record["moved"]:
        if point["adjusted"]:
            shift = ", ".join(f"d{a} {point[f'd{a}'] * 1000:+.1f}" for a in AXES if f"d{a}" in point)
            yield f"Moved: fixed point {point['point']} does not fit, and was adjusted instead ({shift} mm)."
        else:
            suspects = " or ".join([point["point"], *point["alternatives"]])
            yield f"Moved: fixed point {suspects} does not fit, but had to stay fixed. It bends the network."
    yield from omissions(record)
    kept = [row for row in record["observations"] if row["weight"] and row["normalised_residual"]]
    worst = max(kept, key=lambda row: abs(row["normalised_residual"]), default=None)
    if worst and abs(worst["normalised_residual"]) > _LARGE_RESIDUAL:
        w = worst["normalised_residual"]
        yield f"Suspect: the {_located(worst)} has the largest normalised residual, {w:.1f}, and was kept."


def omissions(record: Record) -> Iterator[str]:
    """What the file holds and the results lack."""
    for name, axes in record["not_fixed"].items():
        yield f"Not fixed: {', '.join(axes)} of point {name}, for want of observations or approximate coordinates."
    if names := record["unobserved"]:
        yield f"Unused: no observation names the fixed {'points' if names[1:] else 'point'} {', '.join(names)}."
    for observation in record["left_out"]:
        yield f"Left out: the {_located(observation)}, since {observation['reason']}."


def _located(observation: Record) -> str:
    return observation["name"] + (f" (line {observation['line']})" if observation["line"] else "")


def _small_unit(record: Record, observation: Record) -> tuple[str, int]:
    return _SMALL_ANGLES[record["angle_unit"]] if observation["kind"] in _ANGULAR else ("mm", 1000)


def _summary(record: Record) -> list[str]:
    used = sum(bool(observation["weight"]) for observation in record["observations"])
    x, y = (_COMPASS[letter] for letter in record["axes"])
    lines = [
        f"Method {record['method']}; x points {x} and y {y}",
        f"{used} observations, "
        + "{unknowns} unknowns, defect {defect}, redundancy {redundancy}".format(**record),
    ]
    if not (test := record["global_test"]):
        return [*lines, "With no redundancy, nothing checks the observations"]
    verdict = "passed" if test["passed"] else "failed"
    if test["ratio"] < test["lower"]:
        verdict += " (the stated sigmas are too large)"
    return [
        *lines,
        f"sigma0 {record['sigma0']:.6g}, a priori {record['sigma0_apriori']:.6g}",
        f"Global test at {test['confidence'] * 100:g}% {verdict}: ratio {test['ratio']:.3f}, "
        f"expected {test['lower']:.3f} to {test['upper']:.3f}",
    ]


def _points(record: Record) -> list[str]:
    rows = []
    for name, point in record["points"].items():
        ellipse = point.get("ellipse", {})
        rows.append(
            [
                name,
                "/".join(dict.fromkeys(point["role"].values())),
                *(_fixed(point.get(axis), 5) for axis in AXES),
                *(_fixed(point.get(f"sigma_{axis}"), 2, 1000) for axis in AXES),
                *(_fixed(ellipse.get(axis), 2, 1000) for axis in ("major", "minor")),
                _fixed(ellipse.get("bearing"), 1),
            ]
        )
    sigmas = (f"sigma {axis}" for axis in AXES)
    return _table(["point", "role", *AXES, *sigmas, "major", "minor", record["angle_unit"]], rows, words=2)


def _limits(record: Record) -> list[str]:
    rows = [
        [name, axis, _fixed(low, 5), _fixed(high, 5)]
        for name, point in record["points"].items()
        for axis, (low, high) in point.get("limits", {}).items()
    ]
    return _table(["point", "axis", "from", "to"], rows, words=2)


def _observations(record: Record) -> list[str]:
    rows = []
    for row in record["observations"]:
        unit, factor = _small_unit(record, row)
        rows.append(
            [
                row["name"],
                _fixed(row["value"], 5),
                *(_fixed(row[key], 2, factor) for key in ("sigma", "residual", "detectable_error")),
                unit,
                *(_fixed(row[key], 2) for key in ("normalised_residual", "redundancy")),
                "" if row["weight"] == 1 else "unused" if row["weight"] is None else f"{row['weight']:.2g}",
            ]
        )
    value = f"m, {record['angle_unit']}"
    return _table(["", value, "sigma", "residual", "detectable", "in", "w", "redundancy", "weight"], rows)


def _displacements(record: Record) -> list[str]:
    kinds = {name: f"reference, {key}" for key, names in record["references"].items() for name in names}
    rows = [
        [
            name,
            kinds.get(name, "moved" if shift["significant"] else ""),
            *(_fixed(shift.get(prefix + axis), 2, 1000) for prefix in ("d", "sigma_") for axis in AXES),
            "" if shift["p_value"] is None else f"{shift['p_value']:.4f}",
        ]
        for name, shift in record["displacements"].items()
    ]
    figures = (prefix + axis for prefix in ("d", "sigma ") for axis in AXES)
    return _table(["point", "verdict", *figures, "p"], rows, words=2)


def _fixed(value: float | None, decimals: int, factor: float = 1) -> str:
    return "" if value is None else f"{value * factor:z.{decimals}f}"


def _table(header: Sequence[str], rows: Sequence[Sequence[str]], words: int = 1) -> list[str]:
    """The first columns hold `words`, and the rest numbers. An empty column is dropped."""
    columns = []
    for number, cells in enumerate(zip(header, *rows, strict=True)):
        if any(cells[1:]):
            width = max(map(len, cells))
            columns.append([cell.ljust(width) if number < words else cell.rjust(width) for cell in cells])
    return ["  ".join(line).rstrip() for line in zip(*columns, strict=True)]


def _section(title: str, lines: list[str]) -> list[str]:
    return [title, *(f"  {line}" for line in lines)] if lines else []


def _join(*blocks: list[str]) -> str:
    text = "\n\n".join("\n".join(block) for block in blocks if any(block))
    # Names come from the file, and must not steer the terminal.
    return "\n".join(line if line.isprintable() else _printable(line) for line in text.split("\n"))


def _printable(line: str) -> str:
    return "".join(character if character.isprintable() else " " for character in line)
