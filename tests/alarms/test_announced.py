"""Promise 4: what was announced stays announced."""

import json

from stillmark.pipeline.results import stored_results
from tests.alarms.helpers import HOUR, live, reload, rule, told
from tests.pipeline.bench import noise


def test_an_edited_limit_applies_from_then_on_and_is_in_the_audit_log(open_bench):
    bench = open_bench(rule())
    live(bench, [*noise(20), 30, 30, 30])
    bench.act("acknowledge", channel="a")
    december = bench.now
    bench.wait(HOUR)
    reload(bench, rule(limits="warning = 35\ncritical = 50") + '[[channels]]\nmatch = "a"\nforecast = false')
    bench.settle()
    assert told(bench) == [("warning", None), ("normal", "limits_changed")]
    assert [e for e in map(json.loads, bench.exported()[1]) if e["kind"] == "alarm"] == bench.sent("alarm")
    with stored_results(bench.folder / "data") as results:
        assert [event.level for event in results.announced(december) if event.kind == "alarm"] == ["warning"]
        assert [results.site_at(time).alarms[0].warning for time in (december, bench.now)] == [25, 35]
    changes = bench.monitor.actions.listing(None, 1)[0]["changes"]
    assert list(changes) == [
        "alarms limit a warning: 25.0 to 35.0",
        'channels a: added {"forecast":false,"match":"a"}',
    ]


def test_an_empty_config_says_why_it_clears(open_bench):
    bench = open_bench(rule())
    live(bench, [60] * 3)
    reload(bench, "")
    assert told(bench) == [("critical", None), ("normal", "rule_removed")]


def test_secrets_stay_out_of_the_store(open_bench):
    bench = open_bench()
    secrets = 'mqtt.url = "mqtt://me:hunter2@127.0.0.1"\nhttp.token = "hunter2hunter2hunter2"\n'
    reload(
        bench,
        secrets + 'webhook.url = "http://127.0.0.1/hunter2"\nnotify = [{ url = "json://hunter2@127.0.0.1" }]',
    )
    assert len(bench.monitor.actions.log[0].changes) == 4
    assert b"hunter2".hex() not in (dump := "".join(bench.store.db.iterdump()).lower())
    assert "hunter2" not in dump
