"""The site view in Chromium, on a real daemon."""

import re

import pytest

from tests.presentation.page.browsing import act, expect
from tests.presentation.rig import HOSTILE
from tests.service.rig import Daemon, Embedded, Peer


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
