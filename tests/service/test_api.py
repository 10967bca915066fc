"""The API, the commands that use it, and who may use it."""

import base64
import json
import socket

import numpy as np
import pytest

from stillmark.config.connections import HttpSettings
from stillmark.service.http.access import token_for
from tests.pipeline.bench import at, noise
from tests.service.rig import LOOPBACK, stillmark, wait_for

pytestmark = pytest.mark.parametrize("broker", ["embedded"], indirect=True)
ALARM = '[[alarms]]\nname = "moved"\nmatch = "dam/+"\nquantity = "displacement"\nwarning = 5\n'


def test_a_working_day(daemon, peer, hook):
    url, posts = hook.url, hook.posts
    hook.answer = lambda event: 503 if len(posts) <= 2 else 204
    daemon.config.write_text(f'{ALARM}[webhook]\nurl = "{url}"\nkinds = ["alarm"]')
    daemon.start()
    assert "No readings yet" in daemon.command("status").stdout
    peer.send("dam/crest", (20 + 10 * (np.arange(100) >= 50) + 0.1 * noise(100)).tolist())
    daemon.wait_for_rest(readings=100)
    assert [post["level"] for post in posts] == ["warning"] * 3
    assert len({post["id"] for post in posts}) == 1

    daemon.command("acknowledge", "dam/crest", "--by", "night shift", "-m", "sensor swapped")
    daemon.kill()
    daemon.start()
    assert "night shift" in daemon.command("status").stdout
    metrics = daemon.metrics()
    assert metrics["stillmark_alarm_level", "moved", "dam/crest"] == 2
    assert metrics["stillmark_alarm_acknowledged", "moved", "dam/crest"] == 1
    wait_for(lambda: peer.under("stillmark/alarm/dam/crest/moved")[-1]["acknowledged"])

    (jump,) = json.loads(daemon.command("events", "dam/crest", "--kind", "jump", "--json").stdout)
    daemon.command("maintenance", "dam/crest", "--jump", jump["id"])
    wait_for(lambda: len(peer.events("alarm")) == 2)
    assert [event["level"] for event in peer.events("alarm")] == ["warning", "normal"]
    daemon.command("shelve", "dam/crest", "moved", "--until", "8h")
    daemon.command("baseline", "dam/crest", "--at", at(90), "--value", "29")
    daemon.command("exclude", "dam/crest", "--from", at(10), "--to", at(19))
    daemon.command("retire", "dam/crest")
    assert ("stillmark_estimate", "dam/crest") not in daemon.metrics()
    daemon.command("undo", "6")
    daemon.wait_for_rest()
    assert daemon.metrics()["stillmark_displacement", "dam/crest"] == pytest.approx(1, abs=0.1)
    page = daemon.get(f"history?channel=dam/crest&from={at(5)}&limit=10")
    assert (len(page["estimates"]), page["next"]) == (10, at(25))
    assert at(99) in daemon.command("history", "dam/crest").stdout
    assert len(daemon.command("audit").stdout.splitlines()) == 8
    assert "did you mean 'dam/crest'" in daemon.command("retire", "dam/crst", status=2).stderr
    assert "from:" in daemon.command("events", "--from", "last week", status=2).stderr
    daemon.stop()
    assert "no stillmark answers" in daemon.command("rejects", status=1).stderr


def test_another_sites_page_can_neither_read_nor_act(daemon):
    daemon.start()
    own = f"{LOOPBACK}:{daemon.port}"
    assert daemon.request("GET", "/api/status", Origin=f"http://{own}")[0] == 200
    assert daemon.request("GET", "/api/status", Host=f"localhost:{daemon.port}")[0] == 200
    for path in ("/api/status", "/metrics", "/"):
        assert daemon.request("GET", path, Host=f"rebound.example:{daemon.port}")[0] == 403
        assert daemon.request("GET", path, Origin="http://other.example")[0] == 403
        assert daemon.request("GET", path, Sec_Fetch_Site="same-site")[0] == 403
    assert daemon.request("POST", "/api/reload", "{}", Origin="null")[0] == 403
    assert daemon.request("POST", "/api/reload", "{}", Content_Type="text/plain")[0] == 415
    for body in ("{", "[" * 50_000, '{"kind": "retire"}', '{"kind": "undo", "author": "a", "action": 1e99}'):
        assert daemon.request("POST", "/api/actions", body)[0] == 400
    assert daemon.request("GET", f"/api/channels?offset={10**30}")[0] in (200, 400)


def test_a_token_guards_the_api_and_the_page(daemon, tmp_path):
    daemon.config.write_text('[http]\ntoken = "sesame"')
    daemon.start()
    basic = "Basic " + base64.b64encode(b"anyone:sesame").decode()
    for path in ("/api/status", "/", "/metrics"):
        offers = ("", "Bearer wrong", "Bearer sesame", basic)
        assert [daemon.request("GET", path, Authorization=offer)[0] for offer in offers] == [
            401,
            401,
            200,
            200,
        ]
    assert daemon.request("GET", "/healthz")[0] == 200
    assert "needs its token" in daemon.command("status", status=2).stderr
    daemon.command("status", "--config", daemon.config)

    assert token_for(HttpSettings(), tmp_path) is None
    made = token_for(HttpSettings(listen="0.0.0.0:9464"), tmp_path)
    assert len(made) >= 32
    assert made == token_for(HttpSettings(listen="0.0.0.0:9464"), tmp_path)
    assert (tmp_path / "token").stat().st_mode & 0o077 == 0


USERS = """
[[users]]
name = "The Client"
token = "nur-schauen"
[[users]]
name = "Zoë"
role = "operator"
token = "sésame-山"
"""


def test_the_token_decides_the_name_and_the_rights(daemon, peer):
    def ask(token, method, path, body=None):
        return daemon.request(method, path, body, Authorization=f"Bearer {token}".encode())

    daemon.config.write_text(USERS)
    daemon.start()
    peer.send("a", [1.0])
    wait_for(lambda: json.loads(ask("nur-schauen", "GET", "/api/status")[1])["readings"])
    assert [ask(token, "GET", "/metrics")[0] for token in ("", "other", "nur-schauen")] == [401, 401, 200]
    assert json.loads(ask("nur-schauen", "GET", "/api/user")[1]) == {"name": "The Client", "role": "viewer"}
    retire = json.dumps({"kind": "retire", "channel": "a", "author": "The Client"})
    assert ask("nur-schauen", "POST", "/api/actions", retire)[0] == 403
    assert ask("nur-schauen", "POST", "/api/reload", "{}")[0] == 403
    assert json.loads(ask("sésame-山", "POST", "/api/actions", retire)[1])["author"] == "Zoë"
    basic = "Basic " + base64.b64encode("x:sésame-山".encode()).decode()
    assert daemon.request("GET", "/", Authorization=basic)[0] == 200

    assert (
        "--by"
        in daemon.command("undo", "1", "--config", daemon.config, "--by", "a stranger", status=2).stderr
    )
    assert "by Zoë" in daemon.command("undo", "1", "--config", daemon.config, "--by", "Zoë").stdout
    daemon.config.write_text(USERS.replace("nur-schauen", "changed") + '[http]\ntoken = "shared"')
    assert ask("sésame-山", "POST", "/api/reload", "{}")[0] == 200
    assert [ask(token, "GET", "/")[0] for token in ("nur-schauen", "changed")] == [401, 200]
    assert json.loads(ask("shared", "POST", "/api/actions", retire)[1])["author"] == "shared token"
    daemon.config.write_text(USERS.replace("nur-schauen", "sésame-山"))
    assert b"have the same token" in ask("shared", "POST", "/api/reload", "{}")[1]


def test_a_port_in_use_is_named(broker, tmp_path):
    with socket.create_server((LOOPBACK, 0)) as taken:
        address = f"{LOOPBACK}:{taken.getsockname()[1]}"
        done = stillmark("run", "--broker", broker.url, "--data", tmp_path, "--http", address, status=2)
    assert f"{address}: it is in use" in done.stderr
