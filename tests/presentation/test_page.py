"""The page in Chromium, on a real daemon."""

import csv
import json
import re
from datetime import datetime
from urllib.parse import quote

import numpy as np
import pytest

from stillmark.config.sources import zone
from tests.presentation.rig import CONFIG, HOSTILE, fill, site
from tests.service.rig import Daemon, Embedded, Peer

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with Embedded() as broker, Daemon(tmp_path_factory.mktemp("page"), broker.url, CONFIG) as daemon:
        fill(daemon.data, site() | {f"many/{i:02}": [1.0, 2.0] for i in range(60)}, CONFIG)
        daemon.start().wait_for_rest()
        daemon.address, daemon.broker = f"http://127.0.0.1:{daemon.port}/", broker
        yield daemon


def visit(page, served, channel):
    page.goto(f"{served.address}#channel={quote(channel)}")
    expect(page.locator("#channel-title")).to_have_text(channel)
    expect(page.locator("#shown")).to_contain_text("reading")


def act(page, button, comment=""):
    button.click()
    page.get_by_label("Your name").fill("tester")
    page.get_by_label("Comment").fill(comment)
    return page.locator("dialog")


def test_the_site_is_ranked_searched_and_paged_by_keyboard(page, served):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(served.address)
    names = page.locator("#channels tbody th a")
    expect(names).to_have_count(50)
    assert names.all_text_contents()[:4] == ["slope", "dam/joint", HOSTILE, "absent"]
    joint = page.locator("tr", has_text="dam/joint")
    expect(joint).to_contain_text(
        re.compile(r"warning opening.*\+(9|10)\.\d+ mm.*mm/day.*mm above warning.* ago")
    )
    expect(joint.locator("polyline")).to_be_visible()
    expect(page.locator("tr", has_text="absent")).to_contain_text("no data")
    expect(page.locator("#attention")).to_contain_text(
        re.compile("Failure is possible now.*as early as 2024-02.*95%")
    )
    expect(page.get_by_label("Guards that are off")).to_contain_text("typo on wall/+/Z")
    page.get_by_role("link", name="Next").press("Enter")
    expect(page.locator("#channels")).to_contain_text(re.compile(r"51–(\d+) of \1"))
    expect(page.locator("tr", has_text="wall/P1/north")).to_contain_text(
        re.compile("−10.9 mm7[23]% of critical")
    )
    page.keyboard.press("/")
    page.keyboard.type("BRECHE dam")
    expect(names).to_have_text(["dam/joint"])
    names.focus()
    clock = page.locator("#pulse").inner_text()
    expect(page.locator("#pulse")).not_to_have_text(clock)
    page.keyboard.press("Enter")  # the link has kept the focus through an update
    expect(page.locator("#channel-title")).to_be_focused()
    assert all(url.startswith(served.address) for url in asked)


def test_counts_filter_the_list_and_the_plan(page, served):
    page.goto(served.address)
    names, filters = page.locator("#channels tbody th a"), page.locator("#filters")
    page.locator("#tally").get_by_role("link", name="1 watch").click()
    expect(names).to_have_text([HOSTILE])
    filters.get_by_role("link", name="watch").click()
    filters.get_by_role("link", name="dam 3").or_(filters.get_by_role("link", name="dam3")).click()
    expect(names).to_have_count(3)
    filters.get_by_role("link", name="opening").click()
    expect(names).to_have_text(["dam/joint"])
    page.get_by_role("link", name="Plan").click()
    expect(page.locator("#plan a")).to_have_count(1)

    page.goto(f"{served.address}#view=plan")
    expect(page.locator("#plan a")).to_have_count(3)
    expect(page.locator("#plan")).to_contain_text("mm of displacement")
    page.locator("#plan a", has_text="wall/P1/north").locator("path").click()
    expect(page.locator("#figures")).to_contain_text("Componentswall/P1/east, wall/P1/north")

    features = {each["properties"]["name"]: each for each in served.get("plan.geojson")["features"]}
    assert features["dam/joint"]["properties"]["state"] == "warning"
    assert features["wall/P1"]["geometry"] == {"type": "Point", "coordinates": [60, 0]}
    assert features["wall/P1"]["properties"]["displacement_north"] == pytest.approx(-10.9, abs=0.1)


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


def test_a_technician_sees_each_stations_fault_where_it_is(page, served):
    payload = "{" + "".join(f'"ch{i}": 1, ' for i in range(200)) + '"last": oops}'
    with Peer(served.broker.port) as station:
        station.publish("sensors/logger/7", payload)
        for _ in range(40):
            station.publish("sensors/noisy", {"time": "yesterday", "value": 1}, wait=False)
        station.flush()
    page.goto(f"{served.address}#search=logger")
    expect(page.locator("#no-match")).to_contain_text("hears only the topics sensors/#")
    page.get_by_role("link", name="were rejected").click()
    shown = page.locator("#rejects pre")
    expect(shown).to_have_text(re.compile(r'^….*"last": oops}$'))
    expect(shown.locator("mark")).to_have_text("o")
    page.get_by_role("link", name="whole payload").click()
    expect(shown).to_have_text(payload)
    page.get_by_label("Search rejects").fill("")
    expect(page.locator("#rejects li", has_text="noisy")).to_contain_text("40 times")


def test_charts_show_their_marks_zoom_and_download(page, served):
    visit(page, served, "dam/joint")
    chart, shown = page.locator("#chart"), page.locator("#shown")
    for mark in (
        "Readings and estimate (mm)",
        "Rate, without cycles (mm/day)",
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


def test_actions_reach_the_audit_log_and_the_chart(page, served):
    visit(page, served, "dam/joint")
    alarms, chart = page.locator("#channel-attention"), page.locator("#chart")

    act(page, alarms.get_by_role("button", name="Acknowledge"), "seen")
    page.get_by_label("Comment").press("Enter")
    expect(alarms).to_contain_text(re.compile("Acknowledged 20.* by tester: seen"))
    act(page, alarms.get_by_role("button", name="Shelve")).get_by_role("button", name="Shelve").click()
    expect(alarms).to_contain_text("Shelved until")
    expect(page.locator("#tally")).to_contain_text("1 shelved")
    expect(page.locator("#tally")).not_to_contain_text("warning")
    act(page, alarms.get_by_role("button", name="Unshelve")).get_by_role("button", name="Unshelve").click()
    expect(alarms).not_to_contain_text("Shelved until")

    dialog = act(page, page.get_by_role("button", name="Mark as maintenance"))
    dialog.get_by_role("button", name="Mark maintenance").click()
    expect(chart).to_contain_text(re.compile("maintenance.*Displacement"))
    expect(page.locator("#figures")).to_contain_text(re.compile(r"Displacement[−+]?0\.\d+ mm"))

    dialog = act(page, page.get_by_role("button", name="Set baseline"))
    dialog.get_by_label("Time").fill("2024-02-01T01:00")
    dialog.get_by_label("Value").fill("0")
    dialog.get_by_role("button", name="Set baseline").click()
    expect(chart).to_contain_text("baseline")

    dialog = act(page, page.get_by_role("button", name="Exclude readings"))
    dialog.get_by_label("From").fill("2024-01-03T00:00")
    dialog.get_by_label("To (Europe/Zurich)").fill("2024-01-02T00:00")
    dialog.get_by_role("button", name="Exclude readings").click()
    expect(dialog.get_by_role("alert")).to_contain_text("is before the start")

    log = served.get("actions?channel=dam/joint")[::-1]
    assert [action["kind"] for action in log] == [
        "acknowledge",
        "shelve",
        "unshelve",
        "maintenance",
        "baseline",
    ]
    assert (log[-1]["start"], log[-1]["value"], log[-1]["author"]) == ("2024-02-01T00:00:00Z", 0, "tester")


def test_readings_are_entered_corrected_and_excluded(page, served):
    visit(page, served, "many/07")
    dialog = act(page, page.get_by_role("button", name="Enter reading"))
    dialog.get_by_label("Time").fill("2024-01-01T03:00")
    dialog.get_by_label("Value").fill("31")
    dialog.get_by_role("button", name="Enter reading").click()
    expect(page.locator("#shown")).to_contain_text("3 readings")

    dialog = act(page, page.get_by_role("button", name="Correct reading"), "a slip")
    expect(dialog.locator("option").first).to_have_text("2024-01-01 03:00:00: 31")
    dialog.get_by_label("New value").fill("3.1")
    dialog.get_by_role("button", name="Correct reading").click()
    expect(page.locator("#chart")).to_contain_text("corrected")
    served.wait_for_rest()
    assert [row["value"] for row in served.get("history?channel=many/07")["estimates"]] == [1, 2, 3.1]

    dialog = act(page, page.get_by_role("button", name="Exclude readings"))
    dialog.get_by_label("From").fill("2024-01-01T02:30")
    dialog.get_by_label("To (Europe/Zurich)").fill("2124-01-01T00:00")
    dialog.get_by_role("button", name="Exclude readings").click()
    dialog.get_by_label("Yes, I mean it").check()
    dialog.get_by_role("button", name="Exclude readings").click()
    expect(page.locator("#figures")).to_contain_text("Not held against its limits until 2124")
    expect(page.locator("#tally")).to_contain_text("1 excluded")
    expect(page.locator("#chart .key")).to_contain_text("excluded reading")


def test_html_in_names_units_and_messages_stays_text_on_a_phone(page, served):
    page.set_viewport_size({"width": 360, "height": 740})
    page.emulate_media(color_scheme="dark")
    with Peer(served.broker.port) as station:
        station.publish("sensors/<i>bad", "<img src=x onerror='window.owned=1'>")

    def is_harmless_and_fits():
        assert page.locator("main :is(img, i, script, .chart a), dialog img").count() == 0
        assert page.evaluate("[window.owned, document.documentElement.scrollWidth]") == [None, 360]

    for view, place in (("stations", "#rejects"), ("plan", "#plan"), ("", "#channels")):
        page.goto(f"{served.address}#view={view}")
        expect(page.locator(place)).to_contain_text("<img src=x onerror=")
        is_harmless_and_fits()
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    page.locator("#channels").get_by_role("link", name="onerror").click()
    expect(page.locator("#channel-title")).to_have_text(HOSTILE)
    expect(page.locator("#chart")).to_contain_text("estimate (<a href='//x'>u</a></script>)")
    expect(act(page, page.get_by_role("button", name="Acknowledge"))).to_contain_text(HOSTILE)
    is_harmless_and_fits()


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


PIT = """
[[users]]
name = "client"
role = "viewer"
token = "only-for-looking-0123456789"
[[users]]
name = "duty"
role = "operator"
token = "for-the-duty-engineer-0123456789"
[[channels]]
match = "silent/+"
stale_after = "1s"
[[alarms]]
name = "evacuate"
match = "pit/+"
critical = 5
at_least = 2
"""


def test_movement_outranks_silence_alarms_page_and_rights_show(page, tmp_path):
    with Embedded() as broker, Daemon(tmp_path, broker.url, PIT) as daemon, Peer(broker.port) as station:
        daemon.start()
        for name in ("pit/1", "pit/2"):
            station.send(name, [9.0, 9.1, 9.0, 9.1])
        for i in range(30):
            station.send(f"silent/{i:02}", [1.0], wait=False)
        alarms = page.get_by_label("Open alarms")
        page.set_extra_http_headers({"Authorization": "Bearer only-for-looking-0123456789"})
        page.goto(f"http://127.0.0.1:{daemon.port}/")
        expect(page.locator("#tally")).to_have_text("1 critical30 sensor alarms")
        expect(alarms.locator("li").first).to_contain_text(re.compile("critical.*evacuate.*pit/1, pit/2"))
        expect(alarms.get_by_role("button")).to_have_count(0)
        alarms.get_by_role("link", name="Next").click()
        expect(alarms).to_contain_text("21–31 of 31")

        page.set_extra_http_headers({"Authorization": "Bearer for-the-duty-engineer-0123456789"})
        page.goto(f"http://127.0.0.1:{daemon.port}/#channel=evacuate")
        expect(alarms.locator("li")).to_have_count(1)
        alarms.get_by_role("button", name="Acknowledge").click()
        page.locator("dialog").get_by_role("button", name="Acknowledge").click()
        expect(alarms).to_contain_text("by duty")


def test_a_new_daemon_shows_how_to_start_then_follows_a_channel_then_is_missed(page, tmp_path):
    with Embedded() as broker, Daemon(tmp_path, broker.url) as daemon, Peer(broker.port) as station:
        page.goto(f"http://127.0.0.1:{daemon.start().port}/")
        expect(page.locator("#first-reading")).to_contain_text(
            f"-p {broker.port} -t 'sensors/dam/crest' -m 20.1"
        )
        station.send("dam/crest", [20.1])
        page.get_by_role("link", name="dam/crest").click()
        expect(page.locator("#shown")).to_contain_text("1 reading,")
        station.send("dam/crest", [20.2, 20.0], first=1)
        expect(page.locator("#shown")).to_contain_text("3 readings")
        broker.stop()
        expect(page.locator("#pulse")).to_contain_text("No broker")
        expect(page).to_have_title(re.compile("^No broker"))
        broker.start()
        daemon.kill()
        expect(page.locator("#trouble")).to_contain_text("The daemon does not answer. What you see is from")
        expect(page).to_have_title(re.compile("^No answer"))


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("/page/chart?channel=dam/joint2", 404, "did you mean 'dam/joint'"),
        ("/page/csv?channel=nothing", 404, "no channel"),
        ("/page/chart?channel=slope&from=2024-02-01&to=2024-01-01", 400, "before the start"),
        ("/page/chart?channel=slope&buckets=99999999", 400, "buckets"),
        ("/page/site?limit=100000", 400, "limit"),
        ("/page/comparison?show=slope&against=slope", 400, "add a channel"),
        ("/page/profiles?line=none", 404, "no string or track"),
        ("/page/plan/image", 404, "image_file"),
        ("/page/channel", 400, "channel"),
    ],
)
def test_bad_requests_name_their_cause(served, path, status, words):
    found, body = served.request("GET", path)
    assert found == status
    assert words in json.loads(body)["error"]


@pytest.mark.parametrize(
    ("query", "count"),
    [("absent", 0), ("slope&last=86400", 25), ("slope&from=2030-01-01", 0), ("slope&to=1999-01-01", 0)],
)
def test_spans_of_a_chart(served, query, count):
    assert json.loads(served.request("GET", f"/page/chart?channel={query}")[1])[0]["count"] == count
