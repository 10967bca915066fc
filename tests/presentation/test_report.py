from pathlib import Path

import numpy as np
import pytest

from stillmark.cli.report import report
from stillmark.errors import InputError
from stillmark.presentation.report import writer as reports
from stillmark.times import SECOND
from tests.outside import outside
from tests.pipeline.bench import Bench
from tests.presentation.rig import CONFIG, HOSTILE, HOUR, START, by_channel, fill, findings, site, table
from tests.service.rig import stillmark


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    bench, readings = Bench(folder, CONFIG), site()
    bench.now = START + 1000 * HOUR
    for name, values in readings.items():
        times = (START + HOUR * np.arange(1000)) // SECOND
        bench.send(
            [(name, t, v) for t, v in zip(times.tolist(), values.tolist(), strict=True) if not np.isnan(v)]
        )
    bench.close()
    return folder / "data"


def test_the_whole_record(data, tmp_path):
    (words := tmp_path / "words.txt").write_text("The joint <b>opened</b>.\n\nWe go on Monday.")
    report(out=tmp_path, title="Côte dam", commentary=words, data=data)
    path = tmp_path / "report.html"
    assert "<h1>Côte dam</h1>" in path.read_text()
    assert "The joint &lt;b&gt;opened&lt;/b&gt;.</p>" in path.read_text()
    assert findings(path)[0].startswith("slope: failure as early as 2024-02-1")
    assert findings(path)[1].startswith("dam/joint: the alarm opening is at warning since 2024-01-21 2")
    assert [row[:2] for row in table(path, "summary")][:3] == [
        ["forecast", "slope"],
        ["warning", "dam/joint *"],
        ["watch", f"{HOSTILE} *"],
    ]
    summary = by_channel(path, "summary", 1)
    assert summary["absent"][0] == "no data"
    least, _, last, change, rate, nearest = summary["wall/P1/north"][2:8]
    assert (least, last, change, rate) == ("−10.9 mm", "−10.9 mm", "−10.9 mm", "−0.262 mm/day")
    assert nearest == "72% of critical"
    assert by_channel(path, "alarms", 1)["dam/joint"][4:] == ["still warning", "no"]
    jumps = [row for row in table(path, "events") if row[1:3] == ["dam/joint", "Jump"]]
    assert [row[0] for row in jumps] == ["2024-01-21 21:00"]
    assert jumps[0][3].endswith(", at 2024-01-21 21:00 CET")
    assert sum(row[2] == "Forecast" for row in table(path, "events")) == 2
    assert by_channel(path, "completeness", 0)["dam/joint"][1:5] == ["900", "1", "4.2 d", "89.9 %"]
    assert summary["slope"][-1] == "100.0 %"


def test_a_period_shows_things_as_they_stood_then(data, tmp_path):
    path = tmp_path / "new" / "early.html"
    report("2024-01-10", "2024-01-19", path, "dam/#", data=data)
    assert {row[0] for row in table(path, "summary")} == {"normal"}
    assert "2024-01-10 00:00 CET to 2024-01-19 23:59 CET" in path.read_text()
    assert "<dt>Readings</dt><dd>720</dd>" in path.read_text()
    assert "No alarm on a limit was open." in findings(path)

    report("2024-01-21", "2024-01-21T22:00+01:00", path, "dam/joint", data=data)
    assert [row[2] for row in table(path, "events")] == ["Jump"]

    report("2024-02-05", None, path, "dam/joint", data=data)
    assert table(path, "alarms")[0][3].startswith("2024-01-21")
    assert not table(path, "events")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"start": "01/02/2024"}, "--from '01/02/2024' is no time"),
        ({"start": "2024-02-01", "end": "2024-01-01"}, "is before --from"),
        ({"end": "2020-01-01"}, "the record runs from 2024-01-01 01:00 CET"),
        ({"match": "tunnel/#"}, "no channel matches"),
        ({"commentary": Path("no such file")}, "--commentary"),
        ({"match": "a/#/b"}, "--match"),
    ],
)
def test_bad_usage(data, tmp_path, options, words):
    with pytest.raises(InputError, match=words):
        report(out=tmp_path, data=data, **options)
    assert not list(tmp_path.iterdir())


def test_imported_history_past_a_limit_is_no_clean_bill(tmp_path):
    fill(tmp_path, {"dam/joint": site()["dam/joint"]}, CONFIG)
    report(out=tmp_path, data=tmp_path)
    assert "Past a limit, with no alarm announced: dam/joint." in findings(tmp_path / "report.html")


def test_it_never_overwrites_another_kind_of_file(data):
    with pytest.raises(InputError, match="ends in"):
        report(out=data / "stillmark.sqlite", data=data)


def test_it_says_what_it_leaves_out(data, tmp_path, monkeypatch):
    monkeypatch.setattr(reports, "SHORT", reports.Extent(rows=1, plots=2))
    report(out=tmp_path, data=data)
    text = (tmp_path / "report.html").read_text()
    assert text.count('<figure id="plot') == 2
    assert "The worst 2 of 3." in text
    assert "The first 1 of 2." in text


def test_it_draws_and_prints_with_no_network_and_html_stays_text(data, tmp_path, page):
    report(out=tmp_path, annex=True, data=data)
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto((tmp_path / "report.html").as_uri())
    assert page.pdf().startswith(b"%PDF")
    assert page.locator("figure.drawn").count() == page.locator("figure:has(script)").count() >= 8
    text = page.locator("main").inner_text()
    for words in ("Inverse velocity (days/mm)", "Covariates' share", "warning ≥ 25 mm", "Depth (m)", HOSTILE):
        assert words in text
    assert page.locator("main :is(img, i, .chart a)").count() == 0
    assert page.evaluate("window.owned") is None
    assert all(url.startswith(("file:", "data:")) for url in asked)


def test_replay_reports_a_real_station(tmp_path):
    stillmark("replay", outside("gnss/pbo/position.P094.cwu.nam14.csv"), "--out", tmp_path, "--report")
    rows = (tmp_path / "estimates.csv").read_text().count("\n") - 1
    assert f"<dt>Readings</dt><dd>{rows:,}</dd>" in (tmp_path / "report.html").read_text()
    assert any(row[2] == "Jump" for row in table(tmp_path / "report.html", "events"))


def test_records_with_next_to_nothing_in_them_are_drawn(tmp_path, page):
    fill(
        tmp_path,
        {"one": [5.0], "zeros": [0.0] * 50, "tiny": [1e-15, 3e-15, 2e-15], "huge": [1e29, -1e29, 1e29]},
    )
    report(out=tmp_path, annex=True, data=tmp_path)
    page.goto((tmp_path / "report.html").as_uri())
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    points = page.locator("figure").evaluate_all(
        "all => all.map(f => f.querySelectorAll('path.point').length)"
    )
    assert sorted(points) == [1, 3, 3, 50]
    assert "nan" not in page.locator("main").inner_text().casefold().split()
