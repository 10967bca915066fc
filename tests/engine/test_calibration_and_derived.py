import math

import numpy as np
import pytest
from pydantic import ValidationError

from stillmark.config.calibration import CalibrationSettings
from stillmark.config.derived import DerivedChannel
from stillmark.engine.calibration import Calibration
from stillmark.engine.derived import DerivedChannelRule
from stillmark.engine.records import ESTIMATE
from stillmark.engine.stage import Run
from stillmark.times import BEGINNING, DAY, END

WIRE = {
    "kind": "vibrating_wire",
    "raw": "hz",
    "factor": -0.11,
    "zero": 9000,
    "temperature": {"channel": "t", "factor": 0.05, "zero": 18},
    "barometer": {"channel": "b", "zero": 101.3},
}


def series(by_day):
    rows = np.zeros(len(by_day), ESTIMATE)
    rows["time"], rows["value"] = [day * DAY for day in by_day], list(by_day.values())
    return rows


class Past(dict):
    def estimates(self, channel, start, end):
        rows = series(self[channel])
        return rows[(rows["time"] >= start) & (rows["time"] <= end)]


def calibrated(by_day, history=None, **settings):
    rows = series(by_day)
    run = Run(rows, np.full(len(rows), 0.5), np.zeros(len(rows), int), ["p"], Past(history or {}))
    stage = Calibration(CalibrationSettings(**settings))
    stage.run(stage.initial[None].copy(), run)
    return run.rows["value"].tolist(), run.stated_sigma.tolist(), [reject.reason for reject in run.rejects]


def test_vibrating_wire_and_never_zero_for_a_missing_correction():
    history = {"t": {0: 8, 1: 8, 2: 8}, "b": {0: 102.5, 2: 102.5}}
    values, sigmas, reasons = calibrated({0: 2850, 1: 2850, 2: 0}, history, calibrations=[WIRE])
    assert (values, sigmas) == (pytest.approx([94.825]), pytest.approx([0.5 * 0.11 * 2 * 2.85]))
    assert reasons == ["missing_input", "out_of_range"]


def test_each_sheet_applies_from_its_date():
    sheets = [
        {"since": "1970-01-03", "kind": "polynomial", "coefficients": [1, 2, 3]},
        {"since": "1970-01-02", "factor": -10, "zero": 1, "offset": 100},
    ]
    assert calibrated({0: 2, 1: 2, 2: 2}, calibrations=sheets) == ([90, 17], [5, 7], ["missing_input"])


def test_sentinels_and_ranges():
    raw = dict(enumerate([7999, -7999, float(np.float32(-999.9)), 9500, 10]))
    values, _, reasons = calibrated(
        raw,
        sentinels=[-7999, -999.9],
        raw_range=[0, 9000],
        valid_range=[100, math.inf],
        calibrations=[{"factor": 2}],
    )
    assert (values, reasons) == ([15998], ["sentinel", "sentinel", "out_of_range", "out_of_range"])


@pytest.mark.parametrize(
    "sheets",
    [[{"factor": 0}], [{"kind": "polynomial"}], [{**WIRE, "raw": None}], [{"factor": 1}, {"factor": 2}]],
)
def test_bad_sheets(sheets):
    with pytest.raises(ValidationError):
        CalibrationSettings(calibrations=sheets)


def derived(expression, inputs, cuts=(END,), **settings):
    rule, cursor, readings = (
        DerivedChannelRule(DerivedChannel(name="d", expression=expression, **settings)),
        BEGINNING,
        [],
    )
    state = rule.initial.copy()
    for complete in cuts:
        offered = {name: Past(inputs).estimates(name, cursor + 1, complete) for name in inputs}
        result = rule.derive(state, offered, None, cursor, complete)
        cursor, readings = result.cursor, readings + result.readings
    return {time // DAY: value for _, time, value, _ in readings}


@pytest.mark.parametrize("cuts", [(END,), (0, DAY // 2, 2 * DAY, END)])
def test_a_difference_needs_a_fresh_reference(cuts):
    inputs = {"a b": {0: 5, 1: 6, 2: 7, 3: 8}, "ref": {0: 1, 3: 2}}
    assert derived("{a b} - {ref}", inputs, cuts, max_age="1d") == {0: 4, 1: 5, 3: 6}


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("along({e}, {n}, 90)", 3),
        ("across({e}, {n}, 90)", -4),
        ("-{e}^2 + hypot({e}, {n})", -4),
        ("degrees(atan2({e}, {e}))", 45),
    ],
)
def test_functions(expression, value):
    assert derived(expression, {"e": {0: 3}, "n": {0: 4}}) == {0: pytest.approx(value)}


def test_arithmetic_without_an_answer_gives_no_reading():
    assert derived("1 / {a}", {"a": {0: 0, 1: 2}}) == {1: 0.5}
    assert derived("{a} + 9^9^9^9", {"a": {0: 1}}) == {}


@pytest.mark.parametrize(
    "expression",
    [
        "__import__('os')",
        "{a}.real",
        "{a}[0]",
        "open({a})",
        "{a} +",
        "a - {b}",
        "{d} + 1",
        "1 + 2",
        "_0 + {a}",
        "-" * 1900 + "{a}",
    ],
    ids=range(10),
)
def test_anything_but_arithmetic_is_a_config_error(expression):
    with pytest.raises(ValidationError):
        DerivedChannel(name="d", expression=expression)
