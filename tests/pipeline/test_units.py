import json
from pathlib import Path

import msgspec

from stillmark.config.sources import FileSettings
from stillmark.formats.files import read_files
from stillmark.pipeline.requests.importing import Packer, Upload, deliver
from tests.pipeline.bench import at, noise


def send(bench, index, value, unit):
    bench.publish("sensors/crack", json.dumps({"time": at(index), "value": value, "unit": unit}))


def test_a_unit_that_changes_gives_no_jump(open_bench):
    bench, values = open_bench(), (12 + 0.05 * noise(60)).round(2).tolist()
    for index, value in enumerate(values):
        if index == 30:
            bench.restart()
        send(bench, index, *((value, "mm") if index < 30 else (round(value / 1000, 5), "m")))
    assert (bench.history("crack")["value"].tolist(), bench.sent("jump"), bench.rejects) == (values, [], [])


def test_a_unit_of_another_kind_is_rejected_until_the_settings_accept_it(open_bench):
    bench = open_bench()
    send(bench, 0, 12.1, "mm")
    send(bench, 1, 2850, "Hz")
    assert [(reject.reason, reject.channel) for reject in bench.rejects] == [("other_unit", "crack")]
    bench.restart('[[channels]]\nmatch = "crack"\nunit = "Hz"')
    send(bench, 2, 2851, "Hz")
    bench.settle()
    assert bench.history("crack")["value"].tolist() == [12.1, 2851]


def test_a_file_imported_into_a_running_daemon_is_converted_too(open_bench):
    bench, file = open_bench(), Path(__file__).parents[1] / "formats/cases/unit_changes.csv"
    bench.commit(lambda: bench.store.memory.update(client="this"))
    (batch,) = read_files([file], FileSettings(), {})
    (upload,) = Packer(bench.store).uploads(batch)
    upload = msgspec.json.decode(msgspec.json.encode(upload), type=Upload)
    bench.commit(lambda: deliver(bench.monitor, upload, bench.now))
    bench.settle()
    assert bench.history("crack")["value"].tolist() == [12.1, 12.2, 12.1, 12.2, 12.1, 12.2]
