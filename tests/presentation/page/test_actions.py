"""What people do on the page, in Chromium, on a real daemon."""

import re

from tests.presentation.page.browsing import act, expect, visit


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
