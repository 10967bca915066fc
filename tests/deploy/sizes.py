"""`python -m tests.deploy.sizes`: the broker's memory for each message that it queues."""

from pathlib import Path
from tempfile import TemporaryDirectory

from tests.benchmarks.faults.firehose import Firehose
from tests.benchmarks.faults.forked import ForkedDaemon, megabytes
from tests.service.rig import Mosquitto, wait_for

READINGS = 300_000


def main():
    with (
        TemporaryDirectory() as folder,
        Mosquitto(Path(folder, "broker")) as broker,
        ForkedDaemon(folder, broker.url, 'mqtt.publish = "batch"') as daemon,
        Firehose(broker.port) as firehose,
    ):
        daemon.start().stop()
        before = megabytes(broker.process.pid)
        for _ in range(2):  # The peak is higher the second time.
            firehose.send(firehose.prepare(READINGS, qos=1), 100_000)
            daemon.start()
            wait_for(lambda: daemon.get("status")["readings"] == READINGS, 300)
            daemon.wait_for_rest()
            daemon.stop()
        queued = megabytes(broker.process.pid, "VmHWM") - before
    print(f"Mosquitto takes {queued * 1e6 / READINGS:.0f} bytes of memory for each queued message.")


if __name__ == "__main__":
    main()
