"""The page's charts in Chromium, on a real daemon."""

import csv
import re
from datetime import datetime

import numpy as np
import pytest

from stillmark.config.sources import zone
from tests.presentation.page.browsing import expect, visit
from tests.presentation.rig import site


def test_channels_share_a_chart_or_are_drawn_against_one(page, served):
    visit(page, served, "dam/crest")
    chart = page.locator("#chart")
    page.get_by_role("link", name="against dam/air").click()
    expect(page.locator("#shown")).to_contain_text("1,000 pairs")
    x, y = chart.locator(".js-plotly-plot").evaluate("plot => [plot.data[0].x, plot.data[0].y]")
    assert np.polyfit(x, y, 1)[0] == pytest.approx(0.5, abs=0.01)
    page.get_by_role("link", name="time", exact=True).click()
    page.get_by_label("Channel to add").fill("slope")
    page.keyboard.press("Enter")
    expect(chart.locator(".key span")).to_have_text(["dam/crest", "dam/air", "slope"])


def test_a_strings_profile_is_drawn_at_chosen_dates(page, served):
    visit(page, served, "I1/cumulative/0")
    page.get_by_role("link", name="its profile").click()
    cumulative = page.locator("#profile-charts .chart", has_text="Cumulative (mm)")
    expect(cumulative.locator(".key span")).to_have_count(4)
    page.get_by_label("Date to add").fill("2024-01-21T21:00")
    page.keyboard.press("Enter")
    expect(cumulative.locator(".key span")).to_have_count(5)
    halfway = "plot => plot.data.find((trace) => trace.hovertemplate.includes('01-21 21:00'))"
    trace = cumulative.locator(".js-plotly-plot").evaluate(halfway)
    assert (trace["x"][:3], trace["y"][:3]) == (pytest.approx([6, 5, 3], abs=0.05), [0, 2, 4])


def test_charts_show_their_marks_zoom_and_download(page, served):
    visit(page, served, "dam/joint")
    chart, shown = page.locator("#chart"), page.locator("#shown")
    for mark in (
        "Readings and estimate (mm)",
        "Rate, without short cycles (mm/day)",
        "warning ≥ 25 mm",
        "blunder off the scale",
    ):
        expect(chart).to_contain_text(mark)
    expect(chart).to_contain_text(re.compile(r"\+(9\.\d+|10(\.\d)?) mm"))
    expect(shown).to_contain_text("900 readings")

    box = chart.locator(".nsewdrag").first.bounding_box()
    page.mouse.move(box["x"] + 0.1 * box["width"], box["y"] + 100)
    page.mouse.down()
    page.mouse.move(box["x"] + 0.3 * box["width"], box["y"] + 100, steps=3)
    page.mouse.up()
    expect(shown).to_contain_text(re.compile(r"^20\d readings, 1 blunder$"))
    expect(page.get_by_label("From", exact=True)).to_have_value(re.compile("2024-01-04T(1[89]|2[0123])"))
    chart.press("+")
    expect(shown).to_contain_text(re.compile(r"^6\d readings"))

    page.get_by_label("From", exact=True).fill("2024-01-09T08:00")
    page.get_by_label("To", exact=True).fill("2024-01-09T10:00")
    page.keyboard.press("Enter")
    expect(shown).to_contain_text("3 readings")
    assert (
        chart.locator(".js-plotly-plot").evaluate("plot => plot.data.at(-1).x[0]").startswith("2024-01-09T08")
    )
    with page.expect_download() as download:
        page.get_by_text("Download CSV").click()
    rows = list(csv.DictReader(download.value.path().read_text().splitlines()))
    assert [float(row["value"]) for row in rows] == site()["dam/joint"][199:202].tolist()
    assert (rows[1]["time"], rows[1]["channel"]) == ("2024-01-09T08:00:00Z", "dam/joint")

    page.go_back()  # with the focus still in the form
    expect(shown).to_contain_text(re.compile(r"^6\d readings"))
    expect(page.get_by_label("From", exact=True)).not_to_have_value("2024-01-09T08:00")
    expect(page.get_by_label("Events in this span")).not_to_contain_text("Jump")
    page.goto(f"{served.address}#channel=dam/joint&from=2024-01-21T19:00Z&to=2024-01-21T20:30Z")
    expect(page.get_by_role("button", name="Mark as maintenance")).to_be_visible()

    chart.dblclick(position={"x": 300, "y": 100})
    expect(shown).to_contain_text("900 readings")

    page.goto(f"{served.address}#channel=dam/crest&from=nonsense")
    expect(page.locator("#figures")).to_contain_text("from")
    assert page.locator("#download").get_attribute("href") is None

    visit(page, served, "dam/crest")
    expect(chart).to_contain_text("Covariates' share (mm)")
    expect(page.locator("#forecast")).to_be_hidden()
    visit(page, served, "slope")
    expect(page.locator("#inverse")).to_contain_text(
        re.compile(r"Inverse velocity \(days/mm\).*failure possible from 2024-02-1")
    )


@pytest.mark.parametrize(
    "name", ["Europe/Zurich", "America/St_Johns", "Australia/Lord_Howe", "+05:30", "UTC"]
)
def test_the_browser_reads_the_sites_clock_as_python_does(page, served, name):
    page.goto(f"{served.address}healthz")
    times = [1_704_067_200 + 1800 * 7 * i for i in range(2600)]
    there_and_back = """async ([zone, times]) => {
        const clock = await import("/static/clock.js");
        clock.setZone(zone);
        const shown = times.map((time) => clock.wallTime(1000 * time));
        return shown.map((text) => [text, clock.wallTime(clock.fromWallTime(text))]);
    }"""
    expected = [f"{datetime.fromtimestamp(time, zone(name)):%Y-%m-%dT%H:%M:%S}.000" for time in times]
    assert page.evaluate(there_and_back, [name, times]) == [[text, text] for text in expected]
