"""A seeded site that publishes all the while, and remembers what the broker acknowledged."""

import random
import threading
from contextlib import contextmanager

from tests.service.rig import START

PUNCTUAL = [f"punctual/{number}" for number in range(5)]
TARDY = [f"tardy/{number}" for number in range(3)]
"""Some of their readings are held back, so the daemon is forever rebuilding them."""
COUNTER = "counter"
"""Bare numbers, 0, 1, 2 and on. They have no time to tell a repeat by."""
PLATEAU, STEP = 120, 30.0
"""Readings between steps, and a step's size in sigmas."""
CONFIG = f"""
[[channels]]
match = "{COUNTER}"
track = false
stale_after = "{{stale_after}}"

[[alarms]]
name = "high"
match = "+/+"
warning = {STEP / 2}

# Never reached. A change to it rebuilds every channel from its first reading, to the same results.
[[channels]]
match = "+/+"
valid_range = [-1000, {{unreached}}]
"""


class Station:
    def __init__(self, peer, seed):
        self._peer, self._chance, self._held = peer, random.Random(seed), []
        self.readings, self.rounds = [], 0
        self._turn, self._done = threading.RLock(), threading.Event()
        self._thread = threading.Thread(target=self._keep_sending, daemon=True)

    def start(self):
        self._thread.start()

    def stop(self):
        self._done.set()
        if self._thread.is_alive():
            self._thread.join()

    def finish(self):
        """Ends in the middle of a plateau, with nothing held back."""
        self.stop()
        self.send((PLATEAU // 2 - self.rounds) % PLATEAU)
        self._release(len(self._held))
        self._peer.flush()

    @contextmanager
    def paused(self):
        with self._turn:
            self._peer.flush()
            yield

    def send(self, rounds):
        with self._turn:
            for _ in range(rounds):
                self._send_round()

    def _keep_sending(self):
        while not self._done.wait(0.03):
            self.send(1)

    def _send_round(self):
        chance = self._chance
        for number, channel in enumerate(PUNCTUAL + TARDY):
            plateau, place = divmod(self.rounds + 3 * number, PLATEAU)
            value = STEP * (plateau % 2) + chance.gauss(0, 1)
            if channel in PUNCTUAL and chance.random() < 0.01:
                value += chance.uniform(-200, 200)
            reading = (START + 600 * self.rounds, channel, value)
            if channel in TARDY and place > 0 and chance.random() < 0.03:
                self._held.append(reading)
            else:
                self._publish(reading)
        self._release(chance.random() < 0.08 and len(self._held) > 0)
        self._peer.publish(f"sensors/{COUNTER}", str(self.rounds), wait=False)
        self.rounds += 1

    def _release(self, count):
        for _ in range(count):
            self._publish(self._held.pop(self._chance.randrange(len(self._held))))

    def _publish(self, reading):
        time, channel, value = reading
        self._peer.publish(f"sensors/{channel}", {"time": time, "value": value}, wait=False)
        self.readings.append(reading)
