import gzip
import zlib

import pytest

from stillmark.config.sources import Source
from stillmark.formats.messages import Decoder
from stillmark.formats.payloads.sparkplug import Payload
from stillmark.readings import Message
from tests.formats.helpers import NOW, Result
from tests.service.rig import Peer, wait_for


class Host:
    def __init__(self, **source):
        self.memory, self.source, self.now = {}, Source(topic="spBv1.0/#", format="sparkplug", **source), NOW
        self.requests = []

    def take(self, kind, payload):
        """Each message finds the decoder restarted."""
        decoder, topic = Decoder([self.source], self.memory), f"spBv1.0/g/{kind}/n" + "/d" * (kind[0] == "D")
        result = Result([decoder.decode([Message(topic, payload.SerializeToString(), self.now)])])
        self.requests += decoder.take_requests()
        return result

    def born(self, life=3):
        self.take("NBIRTH", Payload(timestamp=1000, seq=0, metrics=[{"name": "bdSeq", "long_value": life}]))
        crack = {"name": "crack", "alias": 1, "datatype": 10, "double_value": 0.4}
        self.take("DBIRTH", Payload(timestamp=1000, seq=1, metrics=[crack]))
        return self


def data(seq, stamp=None):
    return Payload(timestamp=stamp or 1000 + seq, seq=seq % 256, metrics=[{"alias": 1, "double_value": 21.1}])


def death(life):
    return Payload(metrics=[{"name": "bdSeq", "long_value": life}])


def test_aliases_hold_while_the_sequence_runs_on_or_is_sent_again():
    host = Host().born()
    assert all(
        host.take("DDATA", data(seq)).names == ["g/n/d/crack"] for seq in [*range(2, 300), 298, 299, 300]
    )


@pytest.mark.parametrize(
    ("kind", "payload", "next_data"),
    [
        ("NDEATH", death(3), data(2)),
        ("NDEATH", death(4), data(2)),
        ("DDEATH", Payload(timestamp=1001, seq=2), data(3)),
        ("NBIRTH", Payload(timestamp=1001, seq=0), data(1)),
        ("DDATA", data(2), data(4)),
        ("DDATA", data(2), data(2, stamp=9000)),
    ],
)
def test_aliases_are_distrusted_until_the_next_birth(kind, payload, next_data):
    host = Host().born()
    host.take(kind, payload)
    result = host.take("DDATA", next_data)
    assert (result.readings, result.reasons, host.requests) == ([], ["missing_input"], [])
    assert host.take("DDATA", data(next_data.seq + 1, stamp=9001)).readings == []
    assert host.born().take("DDATA", data(2)).values == [21.1]


def test_the_death_of_an_earlier_connection_changes_nothing():
    host = Host().born()
    host.take("NDEATH", death(2))
    assert host.take("DDATA", data(2)).values == [21.1]


def test_a_rebirth_is_asked_for_once_a_minute():
    host = Host(rebirth=True).born()
    for seq in range(5, 12):
        host.take("DDATA", data(seq))
        host.now += 15 * 10**6
    assert [topic for topic, _ in host.requests] == ["spBv1.0/g/NCMD/n"] * 2
    # The metric's name, then field 4 (datatype) = 11 and field 14 (boolean_value) = true.
    assert host.requests[0][1].endswith(b"Node Control/Rebirth\x20\x0b\x70\x01")


@pytest.mark.parametrize("compress", [gzip.compress, zlib.compress])
def test_compressed_payloads(compress):
    def send(body):
        return Host().born().take("DDATA", Payload(uuid="SPBV1.0_COMPRESSED", body=body))

    body = compress(data(2).SerializeToString())
    assert send(body).values == [21.1]
    assert [send(bad).reasons for bad in (body[:-6], b"junk", compress(bytes(10**7)))] == [
        ["malformed"],
        ["malformed"],
        ["too_large"],
    ]


@pytest.mark.parametrize("broker", ["mosquitto"], indirect=True)
def test_the_request_reaches_the_node(broker, daemon):
    daemon.config.write_text('[[sources]]\ntopic = "spBv1.0/#"\nformat = "sparkplug"\nrebirth = true')
    daemon.start()
    with Peer(broker.port, "spBv1.0/g/NCMD/n") as node:
        node.publish("spBv1.0/g/DDATA/n/d", data(7).SerializeToString())
        ((_, request),) = wait_for(lambda: node.heard)
    assert [metric.name for metric in Payload.FromString(request).metrics] == ["Node Control/Rebirth"]
