"""Each takes a running broker, a folder, a seed and a number of rounds, and returns an outcome."""

import json
import time

from tests.benchmarks.faults.disks import small_disk
from tests.benchmarks.faults.network import DOWN, UP, Proxy
from tests.benchmarks.faults.station import COUNTER
from tests.benchmarks.faults.trial import Trial
from tests.service.rig import Embedded, wait_for

HOUR, DAY = 3600, 86_400
STALE_AFTER = 4
CONNECTIONS_LOST = "connections lost"
"""rumqttd answers no ping while 100 of its messages await our acknowledgement."""


def kills(broker, folder, seed, rounds):
    """SIGKILL at any moment: while starting, recovering, rebuilding, committing or publishing."""
    with Trial(broker, folder, seed) as trial:
        daemon, chance = trial.daemon, trial.chance
        trial.begin()
        starting, rebuilds = 0.2, 0
        for number in range(rounds):
            daemon.kill()
            if number % 10 == 3:
                rebuilds += 1
                trial.configure(unreached=1000 + rebuilds)
            began = time.monotonic()
            if chance.random() < 0.2 and number < rounds - 1:
                daemon.launch()
                time.sleep(chance.uniform(0, starting))
            else:
                daemon.start()
                starting = time.monotonic() - began
                trial.station.send(chance.randrange(20, 50))
                time.sleep(chance.expovariate(1 / 0.15))
            assert daemon.process.poll() is None, daemon.log[-5000:]
        return trial.audit(f"{rounds} kills, {rebuilds} followed by a whole rebuild")


def broker_restarts(broker, folder, seed, rounds):
    with Trial(broker, folder, seed) as trial:
        trial.begin()
        for connections in range(2, rounds + 2):
            trial.station.send(trial.chance.randrange(100))
            # Across a lost connection, the station's own client would repeat bare numbers and reorder readings.
            with trial.station.paused():
                if forgets := isinstance(broker, Embedded):
                    trial.settle()
                broker.stop()
                wait_for(lambda: not trial.peer.client.is_connected(), what="the station to notice")
                time.sleep(trial.chance.uniform(0, 0.5))
                broker.start()
                wait_for(trial.peer.client.is_connected, what="the station to connect again")
                if forgets:
                    _wait_for_connection(trial, connections)
                    _wait_for_listener(trial)
            _wait_for_connection(trial, connections)
        return trial.audit(f"{rounds} broker restarts")


def bad_links(broker, folder, seed, rounds):
    """Each outage outlasts `stale_after`, and must not be blamed on the sensor."""
    with Proxy(broker.port) as proxy, Trial(broker, folder, seed, proxy.url) as trial:
        outages = [
            lambda: proxy.freeze(UP, DOWN),
            proxy.cut,
            lambda: proxy.freeze(UP),
            lambda: proxy.freeze(DOWN),
        ]
        trial.configure(stale_after=f"{STALE_AFTER}s", keepalive="2s")
        trial.begin()
        for number in range(rounds):
            if number == len(outages):  # from now on a frozen link thaws before the daemon gives up on it
                trial.configure(stale_after=f"{STALE_AFTER}s", keepalive="60s")
                trial.daemon.request("POST", "/api/reload")
            _wait_for_progress(trial)
            trial.station.send(trial.chance.randrange(50))
            outages[number % len(outages)]()
            time.sleep(STALE_AFTER + trial.chance.uniform(1, 2))
            proxy.mend()
        _wait_for_progress(trial)
        blamed = trial.peer.events("stale")
        with trial.station.paused():
            wait_for(lambda: len(trial.peer.events("stale")) > len(blamed), what="true silence to be noticed")
        outcome = trial.audit(f"{rounds} links cut or frozen")
        outcome.check("sensors blamed for the link", blamed)
        return outcome


def full_disk(broker, folder, seed, rounds):
    """It fills while the daemon runs, and is still full when the daemon is started again."""
    with Trial(broker, folder, seed) as trial, small_disk(trial.daemon) as disk:
        daemon, messages = trial.daemon, []
        trial.begin()
        for _ in range(rounds):
            _wait_for_progress(trial)
            disk.fill(leaving=trial.chance.randrange(100_000))
            messages.append(daemon.refusal(1))
            disk.fill(leaving=0)
            messages.append(daemon.launch().refusal(1))
            disk.clear()
            daemon.start().stop()  # which empties the log, so that the next writes need room again
            daemon.start()
        outcome = trial.audit(f"{rounds} full disks ({disk.kind})")
        outcome.check(
            "unclear messages", (message for message in messages if "free some space" not in message)
        )
        return outcome


def slow_disk(broker, folder, seed, rounds):
    """Commits take longer than the keepalive, and the last of them longer than `stale_after`."""
    with Trial(broker, folder, seed) as trial:
        daemon, waits = trial.daemon, []
        trial.configure(stale_after=f"{STALE_AFTER}s", keepalive="2s")
        trial.begin()
        for delay in [STALE_AFTER + 1.5, 0.2, 1, 3][:rounds]:
            daemon.commit_delay.value, until = delay, time.monotonic() + delay + 1
            while (began := time.monotonic()) < until:
                waits.append((daemon.request("GET", "/healthz")[0], time.monotonic() - began))
                time.sleep(0.1)
                daemon.commit_delay.value = delay * (until - began > delay)
            _wait_for_progress(trial)
        connections, blamed = _connections(trial), trial.peer.events("stale")
        longest = max(wait for _, wait in waits)
        outcome = trial.audit(f"commits of up to {STALE_AFTER + 1.5} s; /healthz within {longest:.2f} s")
        outcome.check("failed health checks", (status for status, _ in waits if status != 200))
        outcome.check(CONNECTIONS_LOST, range(1, int(connections)))
        outcome.check("sensors blamed for the disk", blamed)
        return outcome


def clock_steps(broker, folder, seed, rounds):
    with Trial(broker, folder, seed) as trial:
        daemon, steps = (
            trial.daemon,
            [HOUR, -2 * HOUR, 400 * DAY, -time.time() + DAY, -0.5, -3650 * DAY, 2, -DAY],
        )
        trial.configure(stale_after="30m")
        trial.begin()
        daemon.commit_delay.value = (
            0.1  # so that each step finds messages between their arrival and the store
        )
        for number, offset in enumerate(steps[:rounds]):
            daemon.clock_offset.value = offset
            trial.station.send(trial.chance.randrange(60))
            time.sleep(0.7)
            if number == 5:
                daemon.kill()
                daemon.start()
        daemon.clock_offset.value = daemon.commit_delay.value = 0
        outcome = trial.audit(f"{len(steps[:rounds])} clock steps, from 1970 to 400 days ahead")
        outcome.check("sensors blamed for the clock", trial.peer.events("stale"))
        return outcome


def _connections(trial):
    return trial.daemon.metrics()["stillmark_mqtt_connections_total",]


def _wait_for_connection(trial, count):
    wait_for(lambda: _connections(trial) >= count, what="the daemon to connect again")


def _wait_for_listener(trial):
    heard = len(trial.peer.heard)
    wait_for(lambda: len(trial.peer.heard) > heard, what="the listener to subscribe again")


def _wait_for_progress(trial):
    """Until a reading that is yet to be sent has come back as an estimate."""
    due, start, topic = trial.station.rounds + 2, len(trial.peer.heard), f"stillmark/estimate/{COUNTER}"

    def is_back():
        recent = (payload for name, payload in trial.peer.heard[start:] if name == topic)
        return any(json.loads(payload)["value"] >= due for payload in recent)

    wait_for(is_back, what="readings to flow")
