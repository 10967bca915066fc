"""The webhook and the routes to people, end to end against servers on loopback."""

import random
import threading
import time

import pytest

from stillmark.config.settings import Settings
from stillmark.errors import InputError, OperationError
from stillmark.service.sinks import dispatcher, queue
from stillmark.service.sinks.notify import route_named, send_report
from tests.benchmarks.faults.forked import ForkedDaemon, command
from tests.service.receivers import Hook, Mailbox
from tests.service.rig import LOOPBACK, START, wait_for

pytestmark = pytest.mark.parametrize("broker", ["embedded"], indirect=True)
SITE = """
timezone = "Europe/Zurich"
[http]
url = "https://monitoring.example/dam/"
[[channels]]
match = "#"
unit = "mm"
track = false
[[channels]]
match = "pit/crest"
description = "Crest <b>Süd</b>"
[[alarms]]
name = "high"
match = "#"
quantity = "value"
warning = 25
critical = 40
"""
SECRET = "Zq7secret"


@pytest.fixture
def daemon(broker, tmp_path):
    with ForkedDaemon(tmp_path, broker.url) as daemon:
        daemon.constants = {
            (queue.__name__, "LONGEST_PAUSE"): 1.0,
            (dispatcher.__name__, "FAILING_SECONDS"): 1.0,
        }
        yield daemon


@pytest.fixture
def mailbox():
    mailbox = Mailbox()
    yield mailbox
    mailbox.stop()


@pytest.fixture
def move(peer):
    """Holds a channel at a value for long enough to raise or clear its alarm."""
    sent = {}

    def move(channel, value):
        first = sent[channel] = sent.get(channel, -4) + 4
        readings = [{"time": START + 600 * (first + i), "value": value + i / 100} for i in range(4)]
        peer.publish(f"sensors/{channel}", readings)

    return move


def start(daemon, config):
    daemon.config.write_text(SITE + config)
    return daemon.start()


def webhook(hook):
    return f'[webhook]\nurl = "{hook.url}"\nkinds = ["alarm"]\n'


def route(url, **keys):
    return f'[[notify]]\nurl = "{url}"\n' + "".join(f'{key} = "{value}"\n' for key, value in keys.items())


def levels(events, channel):
    return [event["level"] for event in events if event["channel"] == channel]


def titles(hook):
    return [post["title"] for post in hook.accepted]


def own_alarms(daemon):
    return {alarm["channel"]: alarm["level"] for alarm in daemon.get("alarms") if alarm["name"] == "delivery"}


def test_what_is_refused_for_good_is_set_aside_and_shown(daemon, move, hook):
    hook.answer = lambda event: 422 if event["level"] == "warning" else 200
    start(daemon, webhook(hook))
    for channel in "abc":
        move(channel, 30)
    move("a", 50)
    wait_for(lambda: hook.accepted and own_alarms(daemon) == {"stillmark/webhook": "watch"})
    daemon.wait_for_rest()
    assert [event["level"] for event in hook.posts].count("warning") == 3
    assert levels(hook.accepted, "a") == ["critical"]
    assert daemon.metrics()["stillmark_sink_set_aside_total", "webhook"] == 3

    daemon.kill()
    daemon.start()
    listed = daemon.get("undelivered")
    assert sorted(entry["event"]["channel"] for entry in listed) == ["a", "b", "c"]
    assert daemon.command("undelivered").stdout.count("it answered 422") == 3
    assert own_alarms(daemon) == {"stillmark/webhook": "watch"}


def test_slow_and_failing_events_delay_only_their_own_alarm(daemon, move, hook):
    mended = threading.Event()

    def answer(event):
        if event["channel"].startswith("slow"):
            mended.wait()
        return 500 if event["channel"] == "failing" and not mended.is_set() else 200

    hook.answer = answer
    start(daemon, webhook(hook))
    for number in range(20):
        move(f"slow{number}", 30)
    for value in (30, 0):
        move("failing", value)
    move("urgent", 50)
    wait_for(lambda: hook.accepted)
    assert [event["channel"] for event in hook.accepted] == ["urgent"]
    assert set(levels(hook.posts, "failing")) == {"warning"}
    mended.set()
    daemon.wait_for_rest()
    assert levels(hook.accepted, "failing") == ["warning", "normal"]


def test_each_alarm_keeps_its_order_through_failures_and_kills(daemon, peer, move, hook):
    chance, answers = random.Random(1), random.Random(2)
    hook.answer = lambda event: time.sleep(answers.random() / 20) or answers.choice([200, 200, 200, 503])
    start(daemon, webhook(hook))
    values = dict.fromkeys("abcde", 0)
    for step, channel in enumerate(chance.sample(list(values) * 12, 60)):
        values[channel] = 0 if values[channel] else chance.choice([30, 50])
        move(channel, values[channel])
        if step % 20 == 10:
            daemon.wait_for_stored(4 * step)
            daemon.kill()
            daemon.start()
    daemon.wait_for_stored(240)
    daemon.wait_for_rest()
    for channel in "abcde":
        posted = [event["id"] for event in hook.accepted if event["channel"] == channel]
        # A kill may bring the latest event again, but never an earlier one.
        posted = [this for this, before in zip(posted, [None, *posted], strict=False) if this != before]
        assert len(posted) == 12
        assert posted == [event["id"] for event in peer.events("alarm") if event["channel"] == channel]


def test_one_reading_past_a_limit_is_told_if_the_next_is_far_off(daemon, peer, hook):
    with Hook() as phone:
        start(daemon, f'[webhook]\nurl = "{hook.url}"\n' + route(f"json://{phone.address}/"))
        for channel, interval in (("logged", 600), ("weekly", 7 * 86_400)):
            peer.send(channel, [1, 2, 1, 2, 1, 2, 30], interval=interval)
        daemon.wait_for_rest(readings=14)
    assert [(event["kind"], event["channel"]) for event in hook.accepted] == [("exceedance", "weekly")]
    assert titles(phone) == ["Exceedance: weekly"]
    assert "limit 25 mm" in phone.accepted[0]["message"]


def test_a_mail_says_all_and_arrives_through_an_outage_and_a_kill(daemon, move, mailbox, hook):
    start(daemon, route(mailbox.url("duty"), name="mail") + route(f"json://{hook.address}/"))
    move("pit/crest", 50)
    wait_for(lambda: len(hook.accepted) == 2)
    assert titles(hook) == ["Critical: pit/crest", "Warning: stillmark/notify/mail"]
    assert "it refused the connection" in hook.accepted[1]["message"]
    assert daemon.metrics()["stillmark_sink_failing", "notify/mail"] == 1
    assert daemon.metrics()["stillmark_alarm_level", "delivery", "stillmark/notify/mail"] == 2

    daemon.kill()
    mailbox.start()
    daemon.start()
    wait_for(lambda: titles(hook)[-1] == "Cleared: stillmark/notify/mail")
    (mail,) = mailbox.mail
    assert (mail["To"], mail["Subject"]) == ("duty@site.example", "Critical: pit/crest")
    text = mail.get_body(["plain"]).get_content()
    for part in ("Crest <b>Süd</b>", "value 50", "limit 40 mm", "2023-11-14 23:", "CET"):
        assert part in text
    assert "https://monitoring.example/dam/#channel=pit%2Fcrest" in text
    assert "<b>" not in mail.get_body(["html", "plain"]).get_content() or not mail.is_multipart()


def test_a_route_hears_of_its_channels_and_levels_and_of_the_way_back(daemon, move, hook):
    start(daemon, route(f"json://{hook.address}/", match="pit/#", level="critical"))
    for count, (channel, value) in enumerate([("dam", 50), *(("pit/a", v) for v in (30, 50, 30, 0))], 1):
        move(channel, value)
        daemon.wait_for_rest(readings=4 * count)
    assert titles(hook) == ["Critical: pit/a", "Warning: pit/a"]


def test_escalation_calls_only_while_nobody_acknowledges(daemon, move, hook):
    start(daemon, route(f"json://{hook.address}/", after="15m"))
    for channel in ("seen", "passed", "ignored", "worsened"):
        move(channel, 30)
    move("passed", 0)
    daemon.wait_for_rest(readings=20)
    for channel in ("seen", "worsened"):
        daemon.act("acknowledge", channel=channel)
    daemon.clock_offset.value = 600
    move("worsened", 50)
    daemon.wait_for_rest(readings=24)
    daemon.kill()
    daemon.start()
    assert hook.posts == []

    daemon.clock_offset.value = 1000
    wait_for(lambda: hook.accepted)
    assert "Nobody has acknowledged it since" in hook.accepted[0]["message"]
    daemon.clock_offset.value = 1600
    wait_for(lambda: len(hook.accepted) == 2)
    for channel in ("seen", "ignored"):
        move(channel, 0)
    daemon.wait_for_rest(readings=8)
    assert titles(hook) == ["Warning: ignored", "Critical: worsened", "Cleared: ignored"]


def test_two_hundred_silent_channels_make_one_message(daemon, peer, hook):
    start(daemon, '[[channels]]\nmatch = "logger/#"\nstale_after = "2s"\n' + route(f"json://{hook.address}/"))
    peer.publish("sensors/logger", {f"gauge{number}": 1.0 for number in range(200)})
    wait_for(lambda: hook.accepted)
    daemon.wait_for_rest()
    assert titles(hook) == ["200 channels: 200 stale"]


def test_a_route_that_hangs_holds_up_no_other_and_its_secret_is_never_shown(daemon, move, hook):
    with Hook() as broken:
        released = threading.Event()
        broken.answer = lambda post: released.wait() and 403
        url = f"json://user:{SECRET}@{broken.address}/{SECRET}?rto=100&:key={SECRET}"
        daemon.environment["STILLMARK_LOG_LEVEL"] = "debug"
        start(daemon, route(url) + route(f"json://{hook.address}/"))
        move("a", 50)
        wait_for(lambda: hook.accepted and broken.posts)
        released.set()
        wait_for(lambda: own_alarms(daemon) == {"stillmark/notify/json": "warning"})
        said = command(daemon.folder / "printed", "notify", "--config", daemon.config, status=1)
    assert "json: FAILED: it answered 403\njson-2: sent" in said
    assert "Test message" in titles(hook)

    daemon.config.write_text(SITE)
    assert daemon.request("POST", "/api/reload", "{}")[0] == 200
    wait_for(lambda: not own_alarms(daemon))
    assert "taken out of the settings" in daemon.get("undelivered")[0]["cause"]
    paths = ("/metrics", *(f"/api/{name}" for name in ("status", "events", "actions", "undelivered")))
    shown = [daemon.request("GET", path)[1] for path in paths] + [said.encode(), str(hook.posts).encode()]
    kept = [file.read_bytes() for file in (daemon.folder / "log", *daemon.data.iterdir())]
    assert not any(SECRET.encode() in content for content in (*shown, *kept))


def test_one_bad_address_does_not_flood_the_others(daemon, move, mailbox):
    start(daemon, route(mailbox.start().url("duty", "unknown")))
    move("a", 50)
    wait_for(lambda: own_alarms(daemon))
    daemon.wait_for_rest()
    assert len(mailbox.mail) == 1
    assert "only some of its recipients" in daemon.get("undelivered")[0]["cause"]


def test_people_hear_of_a_forecast_again_when_the_time_left_has_halved(broker):
    sink, told = route_named(Settings(notify=[{"url": f"json://{LOOPBACK}:1"}]), "json"), {}

    def is_news(day, failure, kind="forecast"):
        times = {"time": f"2027-01-{day:02}T00:00:00Z", "failure_time": f"2027-01-{failure:02}T00:00:00Z"}
        return sink.is_news({"kind": kind, "channel": "a", **times}, told)

    assert [day for day in range(1, 17) if is_news(day, 17)] == [1, 9, 13, 15, 16]
    assert [is_news(18, 30), is_news(19, 31), is_news(20, 22)] == [True, False, True]
    assert [is_news(20, 22, "forecast_withdrawn"), is_news(21, 30)] == [True, True]


def test_a_file_is_sent_to_a_route(broker, mailbox, tmp_path):
    report = tmp_path / "Süd #2, 100% (final).html"
    report.write_text("<h1>December</h1>")
    settings = Settings(notify=[{"name": "client", "url": mailbox.url("client")}])
    with pytest.raises(OperationError, match="refused the connection"):
        send_report(settings, "client", "December", "All is well.", report)
    mailbox.start()
    send_report(settings, "client", "December", "All is well.", report)
    (attached,) = mailbox.mail[0].iter_attachments()
    assert (attached.get_filename(), attached.get_payload(decode=True)) == (report.name, report.read_bytes())
    with pytest.raises(InputError, match="the routes are client"):
        send_report(settings, "clint", "", "", report)


@pytest.mark.parametrize("url", [SECRET, f"nosuch://{SECRET}@{LOOPBACK}", f"json://:{SECRET}@"])
def test_a_bad_url_is_named_and_not_quoted(broker, tmp_path, url):
    (tmp_path / "site.toml").write_text(route(url))
    said = command(tmp_path / "printed", "check", "--config", tmp_path / "site.toml", status=2)
    assert "url" in said
    assert SECRET not in said
