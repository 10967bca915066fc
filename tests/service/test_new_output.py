"""A new output is one file and one line, its settings included. This is the file."""

import asyncio
from pathlib import Path
from typing import Annotated

import pytest

from stillmark.config import settings
from stillmark.config.outputs import DeclaredIn, OutputSection
from stillmark.errors import InputError
from stillmark.service.sinks.sink import DeliveryError, Sink
from tests.benchmarks.faults.forked import ForkedDaemon
from tests.service.rig import wait_for


class Journal(OutputSection):
    file: Path
    kinds: tuple[str, ...] = ("alarm",)

    def sink(self):
        return JournalSink(self)


class JournalSink(Sink):
    name = "journal"

    def __init__(self, section):
        self._section = section

    def wants(self, event):
        return event["kind"] in self._section.kinds

    async def send(self, notices):
        try:
            await asyncio.to_thread(self._section.file.write_bytes, notices[0].body)
        except OSError as error:
            raise DeliveryError(error.strerror) from None


class Settings(settings.Settings):
    journal: Annotated[OutputSection | None, DeclaredIn(f"{__name__}:Journal")] = None  # and this is the line


def test_its_settings_are_read_and_checked_as_any_others(tmp_path, monkeypatch):
    monkeypatch.setattr(settings, "Settings", Settings)
    config = tmp_path / "site.toml"
    config.write_text('[journal]\nfile = "events"\nkind = ["jump"]')
    with pytest.raises(InputError, match=r"unknown key journal.kind \(did you mean kinds\?\)"):
        settings.load_settings(config)
    config.write_text('[journal]\nfile = "events"')
    monkeypatch.setenv("STILLMARK_JOURNAL__KINDS", '["jump"]')
    assert settings.load_settings(config).journal == Journal(file=tmp_path / "events", kinds=("jump",))


@pytest.mark.parametrize("broker", ["embedded"], indirect=True)
def test_it_gets_events_with_retries_and_metrics(broker, peer, tmp_path):
    config = '[journal]\nfile = "later/event"\n[[alarms]]\nname = "high"\nmatch = "#"\ncritical = 1'
    with ForkedDaemon(tmp_path, broker.url, config) as daemon:
        daemon.constants = {(settings.__name__, "Settings"): Settings}
        daemon.start()
        peer.send("crest", [9.0, 9.1, 9.0, 9.1])
        wait_for(lambda: "No such file" in daemon.log)
        (tmp_path / "later").mkdir()
        wait_for(
            lambda: any("journal" in key and "deliver" in key[0] and n for key, n in daemon.metrics().items())
        )
        wait_for(lambda: (file := tmp_path / "later/event").exists() and b'"critical"' in file.read_bytes())
