import json
import sys

import numpy as np
import polars as pl
import pytest

import stillmark
from stillmark.cli.main import main
from tests.outside import outside


@pytest.fixture
def fit(monkeypatch, capsys):
    """Runs the command, and returns its output; or its message, if it should be refused."""

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["stillmark", "fit", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capsys.readouterr()
        assert ended.value.code == status, err
        return err if status else json.loads(out) if "--json" in arguments else out + err

    return run


@pytest.fixture
def frame():
    """A crest that follows the level and drifts. Row 40, on line 42, is a blunder."""
    rng, days = np.random.default_rng(0), np.arange(200)
    level, drift = rng.uniform(0, 10, 200), np.sin(days / 30)
    crest = 5 + 2 * level + drift + rng.uniform(-0.2, 0.2, 200) + 15 * (days == 40)
    dates = np.datetime64("2024-01-01") + days
    return pl.DataFrame({"Date": dates, "level": level, "crest": crest, "observer": ["north team"] * 200})


@pytest.fixture
def table(frame, tmp_path):
    frame.write_csv(tmp_path / "dam.csv")
    return tmp_path / "dam.csv"


def test_report_names_terms_and_suspect_lines(fit, table):
    lines = fit(table, "--response", "CREST").splitlines()
    assert lines[0] == "crest: robust (auto), on 200 of 200 rows"
    assert [line.split()[0] for line in lines[3:6]] == ["term", "intercept", "level"]
    assert lines[9].split()[:2] == ["42", "2024-02-10T00:00:00Z"]
    assert "--time 'Date' separates a drift" in lines[-1]


def test_json_equals_the_library(fit, table, frame):
    record = fit(table, "-y", "crest", "-x", "level^1..2,Date", "--method", "Least Squares", "--json")
    level = frame["level"].to_numpy()
    expected = stillmark.least_squares(np.c_[np.ones(200), level, level**2, np.arange(200)], frame["crest"])
    assert list(record["coefficients"]) == ["intercept", "level", "level^2", "Date"]
    assert list(record["coefficients"].values()) == pytest.approx(expected.coefficients)
    assert list(record["sigmas"].values()) == pytest.approx(expected.sigmas)
    assert [row["residual"] for row in record["rows"]] == pytest.approx(expected.residuals)


@pytest.mark.parametrize(
    "options",
    [
        "--time Date",
        "--method semiparametric --smoothing gcv",
        "--time Date --method igg3 --penalty ar1",
        "--method kernel",
        "--method two-stage --smoothing 20",
        "--method huber --sigma 0.7",
        "--period 188.5",
        "--error-bound 2.5 --bound 0:10 --bound level=1:3",
    ],
)
def test_each_method_finds_the_slope_and_the_blunder(fit, table, options):
    record = fit(table, "-y", "crest", "--json", *options.split())
    assert record["coefficients"]["level"] == pytest.approx(2, abs=0.08)
    assert [row["line"] for row in record["suspects"]] == [42]
    assert "level" in fit(table, "-y", "crest", *options.split())


def test_fills_gaps_on_an_even_grid(fit, frame, tmp_path):
    wave = np.sin(np.arange(200) / 7)
    frame = frame.with_columns(level=wave, crest=pl.Series(3 * wave).scatter(range(100, 120), None))
    pl.concat([frame[:50], frame[70:]]).reverse().write_csv(tmp_path / "gaps.csv")
    filled = fit(tmp_path / "gaps.csv", "-y", "crest", "--method", "fill-gaps", "--json")["filled"]
    assert [row["fitted"] for row in filled] == pytest.approx(3 * wave[119:99:-1], abs=0.02)
    assert "20 filled values" in fit(
        tmp_path / "gaps.csv", "-y", "crest", "--method", "em", "--plot", tmp_path / "p.html"
    )


def test_bad_and_empty_cells_are_reported_and_left_out(fit, table):
    lines = table.read_text().splitlines()
    lines[5], lines[6] = "2024-01-05,broken,3,x", "2024-01-06,,3,x"
    table.write_text("\n".join(lines))
    printed = fit(table, "-y", "crest")
    assert "on 198 of 200 rows" in printed
    assert "'broken'" in printed
    assert "2 of the readings lack a predictor" in printed


def test_plot_is_self_contained_and_keeps_names_as_text(fit, frame, tmp_path):
    name = "</script><b>crest"
    frame.rename({"crest": name}).write_csv(tmp_path / "odd.csv")
    fit(tmp_path / "odd.csv", "-y", name, "--time", "Date", "--plot", tmp_path / "fit.html")
    page = (tmp_path / "fit.html").read_text()
    assert "<script src" not in page
    assert name not in page
    assert "<h1>&lt;/script&gt;&lt;b&gt;crest" in page


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-y height", "no column 'height'; the table has 'Date', 'level'"),
        ("-y observer", "holds text"),
        ("-y Date", "holds dates"),
        ("-y crest -x crest", "is the response"),
        ("-y crest -x level -x LEVEL", "'level', 'level' are linearly dependent"),
        ("-y crest -x level^3..1", "must rise"),
        ("-y crest --method best", "choose from"),
        ("-y crest --sigma 0", "above zero"),
        ("-y crest --period 1", "cannot show a period"),
        ("-y crest --method bounded", "needs --error-bound"),
        ("-y crest --error-bound 1 --bound level=1:3", "'intercept' has no bounds"),
        ("-y crest --error-bound 1 --bound 3", "LOW:HIGH"),
        ("-y crest --error-bound 0.1 --bound -9:9", "inconsistent"),
        ("-y crest --method kernel --penalty ar1", "does not take --penalty"),
        ("-y crest --plot fit.png", ".html"),
    ],
)
def test_refusals(fit, table, options, message):
    assert message in fit(table, *options.split(), status=2)


def test_arch_dam_from_a_workbook_and_from_text(fit):
    model = "-y", "CB2_236_196", "-x", "Water_Level^1..4", "--season", "--time", "Date", "--json"
    text = fit(outside("structures/icold2022_themeA.derived.csv"), *model)
    workbook = fit(outside("structures/ThemeA_data_fmt03.xlsx"), *model)
    assert text["rows_used"] == 688
    assert text["sigma0"] < 2.5
    assert workbook["coefficients"] == pytest.approx(text["coefficients"], rel=1e-3)


def test_a_logger_table_with_record_numbers_units_and_a_clock_column(fit, tmp_path):
    rows = (
        f"{i};{i // 4 + 1:02}.03.2024;{i % 4 * 6}:00;{i * i % 7};{2 * (i * i % 7) + (i % 4 == 1) - (i % 4 == 3)}"
        for i in range(40)
    )
    (path := tmp_path / "log.csv").write_text("\n".join(["No;Datum;Zeit;Pegel (m);Weg (mm)", *rows]))
    found = fit(path, "-y", "weg", "--period", 1, "--method", "least-squares", "--json")
    assert found["coefficients"] == pytest.approx(
        {"intercept": 0, "Pegel (m)": 2, "sin(1)": 1, "cos(1)": 0}, abs=1e-6
    )
