import re
from html import unescape

import pytest

from stillmark.cli.report import report
from stillmark.errors import InputError
from stillmark.presentation.report import writer as reports
from tests.outside import outside
from tests.presentation.rig import CONFIG, HOSTILE, fill, site
from tests.service.rig import stillmark


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    fill(folder, site(), CONFIG)
    return folder


def table(path, name):
    """Each row's cells, as text."""
    found = re.search(rf'<table id="{name}">.*?<tbody>(.*?)</tbody>', path.read_text(), re.DOTALL)
    rows = (re.split(r"<t[dh]\b[^>]*>", row)[1:] for row in (found[1] if found else "").split("<tr>")[1:])
    return [[unescape(re.sub("<[^>]*>", "", cell)).strip() for cell in row] for row in rows]


def by_channel(path, name, column):
    return {row[column]: row for row in table(path, name)}


def test_the_whole_record(data, tmp_path):
    report(out=tmp_path, data=data)
    path = tmp_path / "report.html"
    states = [row[:2] for row in table(path, "summary")]
    assert states[:4] == [
        ["forecast", "slope"],
        ["warning opening", "dam/joint"],
        ["watch <i>high", HOSTILE],
        ["no data", "absent"],
    ]
    assert by_channel(path, "alarms", 1)["dam/joint"][4:] == ["still open", "no"]
    jumps = [row for row in table(path, "events") if row[1:3] == ["dam/joint", "Jump"]]
    assert [row[0] for row in jumps] == ["2024-01-21 20:00"]
    assert jumps[0][3].endswith(", at 2024-01-21 20:00 UTC")
    assert sum(row[2] == "Forecast" for row in table(path, "events")) == 2
    completeness = by_channel(path, "completeness", 0)
    assert [completeness["dam/joint"][i] for i in (1, 3, 4, 5)] == ["900", "1", "4.2 d", "89.9 %"]
    assert (completeness["slope"][5], completeness["absent"][6]) == ("100.0 %", "no readings")


def test_a_period_shows_things_as_they_stood_then(data, tmp_path):
    path = tmp_path / "new" / "early.html"
    report("2024-01-10", "2024-01-19", path, "dam/#", data)
    assert {row[1]: row[0] for row in table(path, "summary")}["dam/joint"] == "normal"
    assert by_channel(path, "completeness", 0).keys() == {"dam/air", "dam/crest", "dam/joint"}
    assert by_channel(path, "completeness", 0)["dam/joint"][1] == "240"
    assert not table(path, "alarms")

    report("2024-01-21", "2024-01-21T22:00+01:00", path, "dam/joint", data)
    assert [row[2] for row in table(path, "events")] == ["Jump"]

    report("2024-02-05", None, path, "dam/joint", data)
    assert table(path, "alarms")[0][3].startswith("2024-01-21")
    assert not table(path, "events")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"start": "01/02/2024"}, "--from '01/02/2024' is no time"),
        ({"start": "2024-02-01", "end": "2024-01-01"}, "is before --from"),
        ({"end": "2020-01-01"}, "the record runs from 2024-01-01 00:00 UTC"),
        ({"match": "tunnel/#"}, "no channel matches"),
        ({"match": "a/#/b"}, "--match"),
    ],
)
def test_bad_usage(data, tmp_path, options, words):
    with pytest.raises(InputError, match=words):
        report(out=tmp_path, data=data, **options)
    assert not list(tmp_path.iterdir())


def test_it_never_overwrites_another_kind_of_file(data):
    with pytest.raises(InputError, match="ends in"):
        report(out=data / "stillmark.sqlite", data=data)


def test_it_says_what_it_leaves_out(data, tmp_path, monkeypatch):
    monkeypatch.setattr(reports, "MOST_PLOTS", 2)
    monkeypatch.setattr(reports, "MOST_ROWS", 1)
    report(out=tmp_path, data=data)
    text = (tmp_path / "report.html").read_text()
    assert text.count("<figure id=") == 2
    assert "The worst 2 of 5 channels" in text
    assert "The first 1 of 2." in text


def test_it_draws_and_prints_with_no_network_and_html_stays_text(data, tmp_path, page):
    report(out=tmp_path, data=data)
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto((tmp_path / "report.html").as_uri())
    assert page.pdf().startswith(b"%PDF")
    assert page.locator("figure.drawn").count() == 5
    text = page.locator("main").inner_text()
    for words in ("Inverse velocity (days/mm)", "Covariates' share", "warning ≥ 25 mm", HOSTILE):
        assert words in text
    assert page.locator("main :is(img, i, svg a)").count() == 0
    assert page.evaluate("window.owned") is None
    assert all(url.startswith(("file:", "data:")) for url in asked)


def test_replay_reports_a_real_station(tmp_path):
    stillmark("replay", outside("gnss/pbo/position.P094.cwu.nam14.csv"), "--out", tmp_path, "--report")
    rows = (tmp_path / "estimates.csv").read_text().count("\n") - 1
    assert (
        sum(int(row[1].replace(",", "")) for row in table(tmp_path / "report.html", "completeness")) == rows
    )
    assert any(row[2] == "Jump" for row in table(tmp_path / "report.html", "events"))


def test_records_with_next_to_nothing_in_them_are_drawn(tmp_path, page):
    fill(
        tmp_path,
        {"one": [5.0], "zeros": [0.0] * 50, "tiny": [1e-15, 3e-15, 2e-15], "huge": [1e29, -1e29, 1e29]},
    )
    report(out=tmp_path, data=tmp_path)
    page.goto((tmp_path / "report.html").as_uri())
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    points = page.locator("figure").evaluate_all(
        "all => all.map(f => f.querySelectorAll('path.point').length)"
    )
    assert sorted(points) == [1, 3, 3, 50]
    assert "nan" not in page.locator("main").inner_text().casefold().split()
