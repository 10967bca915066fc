"""The real command line, in a process that starts in a moment, and whose clock and disk can be made to misbehave."""

import multiprocessing
import os
import resource
import sqlite3
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

from tests.service.rig import Daemon

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["tests.benchmarks.faults.preload"])


class Forked:
    """Answers as `subprocess.Popen` does."""

    def __init__(self, arguments, log, prepare=None, environment=None):
        arguments = [str(argument) for argument in arguments]
        Path(log).touch()
        self._process = _CONTEXT.Process(target=_main, args=(arguments, log, prepare, environment or {}))
        self._process.start()
        self.pid, self.kill = self._process.pid, self._process.kill

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=120):
        self._process.join(timeout)
        if self.poll() is None:
            self.kill()
            raise subprocess.TimeoutExpired("stillmark", timeout)
        return self.poll()

    def send_signal(self, number):
        os.kill(self.pid, number)


def command(log, *arguments, status=0):
    """Runs to its end, and returns all that it printed."""
    log.write_text("")
    assert Forked(arguments, log).wait() == status, log.read_text()
    assert "Traceback" not in log.read_text(), log.read_text()
    return log.read_text()


class ForkedDaemon(Daemon):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.clock_offset, self.commit_delay = _CONTEXT.RawValue("d"), _CONTEXT.RawValue("d")
        """In seconds. Both take effect at once."""
        self.largest_file, self.environment = None, {}
        self.constants = {}
        """By module and name: other values for the daemon's waits, so that a test need not sit them out."""

    def launch(self):
        flags = ["--config", self.config, "--broker", self.url, "--data", self.data]
        hamper = partial(_hamper, self.clock_offset, self.commit_delay, self.largest_file, self.constants)
        arguments = ["run", *flags, "--http", f"{self.host}:{self.port}"]
        self.process = Forked(arguments, self.folder / "log", hamper, self.environment)
        return self

    def start(self, ready=True):
        return self.launch().wait_until("/readyz" if ready else "/healthz")

    def refusal(self, status):
        """The last words of a daemon that must exit with this status."""
        assert self.process.wait() == status, self.log[-2000:]
        assert "Traceback" not in self.log, self.log[-5000:]
        return self.log.splitlines()[-1]


def megabytes(pid, field="VmRSS"):
    return int(Path(f"/proc/{pid}/status").read_text().partition(f"{field}:")[2].split()[0]) / 1000


def _main(arguments, log, prepare, environment):
    from stillmark.cli.main import main

    output = os.open(log, os.O_WRONLY | os.O_APPEND)
    os.dup2(output, 1), os.dup2(output, 2)
    os.environ.update(environment)
    sys.argv = ["stillmark", *arguments]
    if prepare:
        prepare()
    main()


def _hamper(clock_offset, commit_delay, largest_file, constants):
    from stillmark.service import clock

    for (module, name), value in constants.items():
        assert hasattr(sys.modules[module], name)
        setattr(sys.modules[module], name, value)

    class SlowDisk(sqlite3.Connection):
        def execute(self, statement, *values):
            if statement == "COMMIT" and commit_delay.value:
                time.sleep(commit_delay.value)
            return super().execute(statement, *values)

    sqlite3.connect = partial(sqlite3.connect, factory=SlowDisk)
    true_clock = time.time_ns
    clock.time_ns = time.time_ns = lambda: true_clock() + int(clock_offset.value * 1e9)
    time.time = lambda: time.time_ns() / 1e9
    if largest_file:
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
