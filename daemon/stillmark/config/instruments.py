"""The instrument table: what its columns are called, and the settings that its rows stand for."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from stillmark.config.alarms import AlarmRule
from stillmark.config.calibration import BarometerCorrection, Correction, DatedCalibration
from stillmark.config.channels import ChannelSettings
from stillmark.config.points import Point
from stillmark.errors import InputError

Model = TypeVar("Model", bound=BaseModel)

LIMITS = ("watch", "warning", "critical", "watch_low", "warning_low", "critical_low")
_CHANNEL = {"channel": "match", "baseline_date": "baseline"} | {
    key: key
    for key in (
        "kind",
        "unit",
        "description",
        "east",
        "north",
        "height",
        "baseline",
        "baseline_over",
        "stale_after",
        "covariates",
        "freeze_at",
    )
}
_RULE = {"channel": "match", "alarm": "name"} | {
    key: key
    for key in ("quantity", "over", *LIMITS, "since", "at_least", "hysteresis", "persistence", "hold")
}
_OF_EVERY_STAGE = ("alarm", "quantity", "over", "at_least")
_SHEET = {"calibration_since": "since"} | {
    key: key for key in ("raw", "factor", "zero", "offset", "c0", "c1", "c2", "c3")
}
_CORRECTIONS = {
    load: {load: "channel", f"{load}_factor": "factor", f"{load}_zero": "zero"}
    for load in ("temperature", "barometer")
}
"""Each of these maps a column to its key in the settings."""
_CORRECTION_MODELS = {"temperature": Correction, "barometer": BarometerCorrection}
COLUMNS = (*_CHANNEL | _RULE | _SHEET | _CORRECTIONS["temperature"] | _CORRECTIONS["barometer"], "components")
_DURATIONS = ("over", "hold", "baseline_over", "stale_after")
_DATES = ("since", "calibration_since", "baseline_date", "freeze_at")
WORDS = (
    "channel",
    "kind",
    "unit",
    "description",
    "alarm",
    "quantity",
    "raw",
    "components",
    "covariates",
    *_CORRECTIONS,
    *_DURATIONS,
)
"""The columns that stay text, however their cells look."""
OTHER_NAMES = {
    "easting": "east",
    "elevation": "height",
    "gauge_factor": "factor",
    "northing": "north",
    "type": "kind",
    "units": "unit",
    "valid_from": "since",
}


def column_named(header: str) -> str:
    """
    >>> column_named("Warning low (mm)"), column_named("Easting [m]")
    ('warning_low', 'east')
    """
    word = re.sub(r"[\s_-]+", "_", re.sub(r"[(\[].*", "", header).strip().casefold())
    return OTHER_NAMES.get(word, word)


@dataclass
class Row:
    place: str
    """The file and row, for messages."""
    cells: dict[str, Any]
    """By column, less the empty ones. Dates are in UTC."""
    zone: tzinfo = UTC
    units: Mapping[str, str] = field(default_factory=dict)
    """By column, those that the table states for its limits."""

    def fault(self, column: str | None, problem: str) -> InputError:
        return InputError(f"{self.place}{f', column {column}' if column else ''}: {problem}")

    def keys(self, columns: Mapping[str, str]) -> dict[str, Any]:
        return {key: self.cells[column] for column, key in columns.items() if column in self.cells}

    def as_(self, model: type[Model], columns: Mapping[str, str], **others: Any) -> Model:
        """`others` are keys that are worked out, and take the place of the cells."""
        try:
            return model.model_validate(self.keys(columns) | others, context={"zone": self.zone})
        except ValidationError as error:
            problem = error.errors()[0]
            named = [column for column, key in columns.items() if (key,) == problem["loc"][:1]]
            column = next((column for column in named if column in self.cells), next(iter(named), None))
            cell = (
                f"{str(self.cells[column])[:60]!r}: "
                if column in self.cells and problem["type"] != "value_error"
                else ""
            )
            raise self.fault(column, cell + problem["msg"].removeprefix("Value error, ")) from None


@dataclass
class _Instrument:
    """All the rows of one channel. It has several if it has several alarms, stages or calibrations."""

    keys: dict[str, tuple[object, Row]] = field(default_factory=dict)
    sheets: dict[datetime | None, tuple[DatedCalibration, Row]] = field(default_factory=dict)
    rules: dict[tuple[str, datetime | None], tuple[AlarmRule, Row]] = field(default_factory=dict)
    point: dict[None, tuple[Point, Row]] = field(default_factory=dict)

    def add(self, row: Row) -> None:
        entry = row.as_(ChannelSettings, _CHANNEL, **_listed(row, "covariates"))
        for key in entry.model_fields_set:
            _settle(self.keys, key, getattr(entry, key), row, key, f"another {key} for {entry.match}")
        if sheet := _calibration(row):
            clash = "another calibration from the same date: give the later one a calibration_since"
            _settle(self.sheets, sheet.since, sheet, row, None, clash)
        self._continue_alarm(row)
        if rule := _rule(row, dates_a_calibration=sheet is not None):
            clash = f"other limits for the alarm {rule.name}: give each its own alarm or since"
            _settle(self.rules, (rule.name, rule.since), rule, row, None, clash)
        if names := _listed(row, "components").get("components"):
            components = [name if "/" in name else f"{entry.match}/{name}" for name in names]
            point = row.as_(Point, {"channel": "name", "components": "components"}, components=components)
            _settle(self.point, None, point, row, "components", "other components")

    def _continue_alarm(self, row: Row) -> None:
        """A further stage may leave out, or merge cells over, what it shares with the one before."""
        if "quantity" in row.cells or not row.cells.keys() & LIMITS:
            return
        for rule, earlier in reversed(self.rules.values()):
            if row.cells.get("alarm") == rule.name or ("alarm" not in row.cells and "since" in row.cells):
                row.cells = earlier.keys({column: column for column in _OF_EVERY_STAGE}) | row.cells
                return

    def entry(self) -> ChannelSettings:
        keys = {key: value for key, (value, _) in self.keys.items()}
        sheets = {"calibrations": [sheet for sheet, _ in self.sheets.values()]} if self.sheets else {}
        return ChannelSettings.model_validate(keys | sheets)


def sections_of(rows: Iterable[Row]) -> dict[str, tuple[BaseModel, ...]]:
    """The entries of `channels`, `points` and `alarms` that the rows stand for."""
    instruments: dict[str, _Instrument] = {}
    channel = None
    for row in rows:
        _check_cells(row)
        # A channel's cell may be merged down over its further limits.
        if "channel" not in row.cells and (
            channel is None or row.keys(_CHANNEL) or "components" in row.cells
        ):
            raise row.fault("channel", "it is empty")
        channel = row.cells.setdefault("channel", channel)
        instruments.setdefault(channel, _Instrument()).add(row)
    return {
        "channels": tuple(instrument.entry() for instrument in instruments.values()),
        "points": tuple(point for each in instruments.values() for point, _ in each.point.values()),
        "alarms": tuple(rule for each in instruments.values() for rule, _ in each.rules.values()),
    }


def _check_cells(row: Row) -> None:
    """Settings take a bare number for seconds, or for a Unix time. In a table nobody means that."""
    for column in row.cells.keys() & {*_DURATIONS, *_DATES}:
        if re.fullmatch(r"[\d.,]+", cell := str(row.cells[column])):
            example = (
                "a duration with its unit, such as 24h"
                if column in _DURATIONS
                else "a date, such as 2027-03-01"
            )
            raise row.fault(column, f"{cell[:60]!r}: write {example}")
    if {"baseline", "baseline_date"} <= row.cells.keys():
        raise row.fault("baseline_date", "give a baseline or its date, not both")
    for column in row.cells.keys() & {"quantity", "raw"}:
        row.cells[column] = row.cells[column].casefold().replace("velocity", "rate")


def _settle(
    known: dict[Any, Any], key: object, value: object, row: Row, column: str | None, clash: str
) -> None:
    """A row may repeat what an earlier one said, but not contradict it."""
    earlier, source = known.setdefault(key, (value, row))
    if earlier != value:
        raise row.fault(column, f"{source.place.rpartition(', ')[2]} has {clash}")


def _listed(row: Row, column: str) -> dict[str, list[str]]:
    """A name may hold spaces, as in `Level (m)`, and commas within brackets, as in `Temp(1,2)`."""
    cell = row.cells.get(column)
    if cell is None:
        return {}
    names = re.split(r"[;\n]|,(?![^(]*\))", cell)
    if len(names) == 1 and (column == "components" or all("/" in word for word in cell.split())):
        names = cell.split()
    return {column: [name.strip() for name in names if name.strip()]}


def _rule(row: Row, *, dates_a_calibration: bool) -> AlarmRule | None:
    if not row.keys(_RULE).keys() - {"match", *["since"] * dates_a_calibration}:
        return None
    name = f"{row.cells.get('quantity', 'estimate')}_{row.cells.get('over', '')}".replace(" ", "").rstrip("_")
    return row.as_(AlarmRule, _RULE, name=row.cells.get("alarm", name))


def _calibration(row: Row) -> DatedCalibration | None:
    columns = {column: key for column, key in _SHEET.items() if key in DatedCalibration.model_fields}
    others: dict[str, Any] = {}
    for load, names in _CORRECTIONS.items():
        if row.keys(names):
            others[load] = row.as_(_CORRECTION_MODELS[load], names)
    if not others and not row.keys(_SHEET):
        return None
    if powers := [k for k in range(4) if f"c{k}" in row.cells]:
        columns[f"c{powers[-1]}"] = "coefficients"
        others |= {
            "kind": "polynomial",
            "coefficients": [row.cells.get(f"c{k}", 0) for k in range(powers[-1] + 1)],
        }
    if "raw" in row.cells:
        others["kind"] = "vibrating_wire"
    # Beside limits, `since` is theirs: were it the calibration's too, the readings before it would be rejected.
    if "calibration_since" not in row.cells and not row.cells.keys() & LIMITS:
        columns["since"] = "since"
    return row.as_(DatedCalibration, columns, **others)
