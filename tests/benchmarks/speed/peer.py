"""What an engineer writes today: a filterpy Kalman filter and river's Page-Hinkley test for each channel.

python -m tests.benchmarks.speed.peer live PORT
python -m tests.benchmarks.speed.peer replay READINGS.csv ESTIMATES.csv
"""

import csv
import json
import sys
from collections import defaultdict
from datetime import datetime

import numpy as np
import paho.mqtt.client as paho
from filterpy.kalman import KalmanFilter
from river.drift import PageHinkley


class Channel:
    def __init__(self):
        self.filter, self.detector, self.time = KalmanFilter(dim_x=2, dim_z=1), PageHinkley(), None
        self.filter.H, self.filter.Q = np.array([[1.0, 0.0]]), np.diag([1e-3, 1e-6])
        self.filter.P *= 1e4

    def update(self, time, value):
        seconds = datetime.fromisoformat(time).timestamp()
        self.filter.F[0, 1], self.time = (seconds - (self.time or seconds)) / 86400, seconds
        self.filter.predict()
        self.filter.update(value)
        self.detector.update(value)
        (estimate,), (rate,) = self.filter.x.tolist()
        sigma = float(self.filter.P[0, 0]) ** 0.5
        return {
            "time": time,
            "estimate": estimate,
            "sigma": sigma,
            "rate": rate,
            "jump": self.detector.drift_detected,
        }


def live(port):
    channels = defaultdict(Channel)

    def on_message(client, _, message):
        name, reading = message.topic.removeprefix("sensors/"), json.loads(message.payload)
        estimate = channels[name].update(reading["time"], reading["value"])
        client.publish(f"stillmark/estimate/{name}", json.dumps(estimate), qos=1, retain=True)

    client = paho.Client(paho.CallbackAPIVersion.VERSION2, "peer", clean_session=False)
    client.max_inflight_messages_set(0)
    client.on_message, client.on_connect = on_message, lambda *_: client.subscribe("sensors/#", 1)
    client.connect("127.0.0.1", int(port))
    client.loop_forever()


def replay(source, target):
    channels = defaultdict(Channel)
    with open(source, newline="") as readings, open(target, "w", newline="") as estimates:  # noqa: PTH123
        rows, table = csv.reader(readings), csv.writer(estimates)
        next(rows)
        for time, name, value in rows:
            table.writerow([name, *channels[name].update(time, float(value)).values()])


if __name__ == "__main__":
    {"live": live, "replay": replay}[sys.argv[1]](*sys.argv[2:])
