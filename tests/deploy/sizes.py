"""`python -m tests.deploy.sizes`: the disk that a stored reading takes, and the broker's memory for a queued one."""

from pathlib import Path
from tempfile import TemporaryDirectory

from stillmark.store.database import FILE_NAME
from tests.benchmarks.faults.firehose import CHANNELS, Firehose
from tests.benchmarks.faults.forked import ForkedDaemon, megabytes
from tests.service.rig import Mosquitto, wait_for

READINGS = 300_000
"""In each half. The second is measured, since the first also pays for the journal."""


def main():
    with TemporaryDirectory() as folder, Mosquitto(Path(folder, "broker")) as broker:
        daemon, sizes, memory = ForkedDaemon(folder, broker.url, 'mqtt.publish = "batch"'), [], []
        with daemon, Firehose(broker.port) as firehose:
            daemon.start().stop()
            for _ in range(2):
                memory.append(megabytes(broker.process.pid))
                firehose.send(firehose.prepare(READINGS, qos=1), 100_000)
                daemon.start()
                wait_for(lambda: daemon.get("status")["readings"] == READINGS, 300)
                daemon.wait_for_rest()
                daemon.stop()
                sizes.append((daemon.data / FILE_NAME).stat().st_size)
            queued = megabytes(broker.process.pid, "VmHWM") - memory[0]
    print(f"| {CHANNELS} channels | Bytes |\n|---|--:|")
    print(f"| Store, for each further reading | {(sizes[1] - sizes[0]) / READINGS:.0f} |")
    print(f"| Store, for each of the first {READINGS:,} | {sizes[0] / READINGS:.0f} |")
    print(f"| Mosquitto's memory, for each queued message | {queued * 1e6 / READINGS:.0f} |")


if __name__ == "__main__":
    main()
