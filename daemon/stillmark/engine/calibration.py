"""The first stage: raw values to engineering units."""

import numpy as np
from numpy.polynomial.polynomial import polyder, polyval

from stillmark.arrays import Bools, Floats, Ints, Rows
from stillmark.config.calibration import CalibrationSettings, Correction, DatedCalibration
from stillmark.engine.epochs import in_epoch, times_before
from stillmark.engine.stage import History, Run, Stage, named
from stillmark.estimation.epochs import REACH
from stillmark.readings import MAX_MAGNITUDE, Reason
from stillmark.times import BEGINNING, micros


class Calibration(Stage):
    """Rejects sentinels and impossible values, and converts the rest with the sheet in force at their time."""

    def __init__(self, settings: CalibrationSettings) -> None:
        self._settings = settings
        sheets = settings.calibrations
        self._starts = np.array(
            [micros(sheet.since) if sheet.since else BEGINNING for sheet in sheets], np.int64
        )
        self.inputs = tuple(dict.fromkeys(c.channel for sheet in sheets for c, _ in _corrections(sheet)))
        if self.inputs:
            self.initial = named(last_time=-np.inf)

    def run(self, states: Rows, run: Run) -> None:
        settings = self._settings
        if settings.sentinels:
            run.reject(
                _among(run.rows["value"], settings.sentinels), Reason.SENTINEL, "one of the `sentinels`"
            )
        if settings.raw_range:
            _keep_within(run, settings.raw_range, "`raw_range`")
        if settings.calibrations:
            self._calibrate(states, run)
        if settings.valid_range:
            _keep_within(run, settings.valid_range, "`valid_range`")

    def _calibrate(self, states: Rows, run: Run) -> None:
        # A raw value among calibrated ones would read as a huge step.
        run.reject(
            run.rows["time"] < self._starts[0], Reason.MISSING_INPUT, "earlier than the first calibration"
        )
        if not len(run.rows):
            return
        times, raw = run.rows["time"], run.rows["value"]
        before = times_before(states["last_time"], run.slots, times) if self.inputs else raw
        in_force = np.searchsorted(self._starts, times, side="right") - 1
        value, slope = np.empty(len(raw)), np.empty(len(raw))
        lacking: dict[str, Bools] = {}
        for index in np.unique(in_force).tolist():
            sheet, here = self._settings.calibrations[index], in_force == index
            with np.errstate(over="ignore", invalid="ignore"):
                value[here], slope[here] = _convert(sheet, raw[here])
            for correction, sign in _corrections(sheet):
                shift = _shift(correction, times[here], before[here], run.history)
                value[here] += sign * shift
                lacking.setdefault(correction.channel, np.zeros(len(raw), bool))[here] |= np.isnan(shift)
        kept = np.arange(len(raw))
        faults = [
            (gaps, Reason.MISSING_INPUT, f"no recent reading of {name} to correct it")
            for name, gaps in lacking.items()
        ]
        faults.append(
            (~(np.abs(value) <= MAX_MAGNITUDE), Reason.OUT_OF_RANGE, "the calibration gives no usable value")
        )
        for unusable, reason, detail in faults:
            run.reject(unusable[kept], reason, detail)
            kept = kept[~unusable[kept]]
        run.rows["value"] = value[kept]
        sigma = run.stated_sigma * np.abs(slope[kept])
        run.stated_sigma = np.where(sigma > 0, sigma, np.nan)


def _convert(sheet: DatedCalibration, raw: Floats) -> tuple[Floats, Floats]:
    """The value before corrections, and its derivative by the raw value."""
    reading, inner = (raw * raw / 1000, raw / 500) if sheet.raw == "hz" else (raw, np.ones_like(raw))
    if sheet.kind == "vibrating_wire":
        reading = np.where(raw > 0, reading, np.nan)  # Loggers give 0 for a wire that does not ring.
    x = reading - (sheet.zero or 0.0)
    coefficients: Floats = np.array(sheet.polynomial)
    return np.asarray(polyval(x, coefficients)), polyval(x, polyder(coefficients)) * inner


def _corrections(sheet: DatedCalibration) -> list[tuple[Correction, int]]:
    return [
        (correction, sign)
        for correction, sign in ((sheet.temperature, 1), (sheet.barometer, -1))
        if correction
    ]


def _shift(correction: Correction, times: Ints, before: Floats, history: History) -> Floats:
    """Uses the other channel's reading and not its estimate, which would lag a real swing that the sensor felt."""
    max_age = micros(correction.max_age)
    series = history.estimates(
        correction.channel, int(times.min()) - max(max_age, REACH), int(times.max()) + REACH
    )
    index = in_epoch(series["time"], times, before)
    ages = np.abs(times - np.append(series["time"], np.inf)[index])
    return correction.factor * (
        np.where(ages <= max_age, np.append(series["value"], np.nan)[index], np.nan) - correction.zero
    )


def _among(values: Floats, sentinels: tuple[float, ...]) -> Bools:
    """Loggers keep single precision, in which a sentinel such as −999.9 is not exact."""
    single = np.array(sentinels).clip(-MAX_MAGNITUDE, MAX_MAGNITUDE).astype(np.float32)
    return np.isin(values, [*sentinels, *single.tolist()])


def _keep_within(run: Run, limits: tuple[float, float], setting: str) -> None:
    values, (low, high) = run.rows["value"], limits
    run.reject(
        (values < low) | (values > high), Reason.OUT_OF_RANGE, f"outside {setting}, {low:g} to {high:g}"
    )
