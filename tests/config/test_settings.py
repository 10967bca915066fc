from pathlib import Path

import pytest

from stillmark.config.settings import SiteSettings, load_settings
from stillmark.errors import InputError
from stillmark.pipeline.graph.plan import Plan

EXAMPLES = sorted((Path(__file__).parents[2] / "config").glob("*.toml"))


@pytest.fixture
def load(tmp_path):
    def load(text, **flags):
        (tmp_path / "site.toml").write_text(text)
        return load_settings(tmp_path / "site.toml", **flags)

    return load


def test_flags_beat_variables_which_beat_the_file(load, monkeypatch, tmp_path):
    text = 'data = "kept"\n[mqtt]\nurl = "mqtt://file"\npublish = "batch"\n[http]\nlisten = "file:1"'
    monkeypatch.setenv("STILLMARK_MQTT__URL", "mqtt://variable")
    monkeypatch.setenv("STILLMARK_HTTP__LISTEN", "variable:2")
    monkeypatch.setenv("STILLMARK_SERVICE_HOST", "set by Kubernetes")
    settings = load(text, http__listen="flag:3", data=None)
    assert (settings.mqtt.publish, settings.mqtt.host, settings.http.host) == ("batch", "variable", "flag")
    assert settings.data == tmp_path / "kept"


def test_each_key_comes_from_the_last_entry_that_sets_it(load):
    settings = load(
        '[[channels]]\nmatch = "dam/#"\nunit = "mm"\nbaseline = 2024-01-01\n[[channels]]\nmatch = "+/air"\nunit = "°C"'
    )
    assert (settings.channel("dam/air").unit, settings.channel("dam/air").baseline.year) == ("°C", 2024)
    assert (settings.channel("dam/x").unit, settings.channel("other").unit) == ("mm", "")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[mqtt]\nulr = "x"', r"unknown key mqtt.ulr \(did you mean url\?\)"),
        ('[[alarms]]\nname = "a"\nmatch = "a"\nwarnign = 1', r"alarms\[1\].warnign \(did you mean warning"),
        ('[channels]\nmatch = "a"', r"\[\[channels\]\]"),
        ('[[channels]]\nmatch = "a/#/b"', "no MQTT filter"),
        ('[[channels]]\nstale_after = "soon"', "no duration"),
        ('[[alarms]]\nname = "a"\nmatch = "a"\nwarning = -25\ncritical = -40', "warning_low"),
        ('[[alarms]]\nname = "a"\nmatch = "a"', "at least one limit"),
        ('[mqtt]\nurl = "mqtt://me:hunter2@host:port"', "mqtt://HOST:PORT"),
        ('[mqtt]\npasword = "hunter2"', "did you mean password"),
        ('[mqtt]\nca_file = "ca.pem"', "mqtts://"),
        ("mqtt = ", "not valid TOML"),
    ],
)
def test_a_mistake_is_named_and_no_secret_is(load, text, message):
    with pytest.raises(InputError, match=message) as raised:
        load(text)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("STILLMARK_MQTT_URL", "STILLMARK_MQTT__URL"),
        ("STILLMARK_MQTT__ULR", "mqtt.ulr"),
        ("STILLMARK_MQT__URL", "MQT__URL"),
    ],
)
def test_a_misspelt_variable_is_named(monkeypatch, name, message):
    monkeypatch.setenv(name, "mqtt://host")
    with pytest.raises(InputError, match=message):
        load_settings()


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_each_example_makes_a_plan_and_survives_the_store(example):
    site = load_settings(example).site
    again = SiteSettings.model_validate_json(site.model_dump_json(exclude_unset=True))
    assert again == site
    for name in Plan(site).expected():
        assert Plan(again).recipe(name) == Plan(site).recipe(name)
