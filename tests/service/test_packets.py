"""Our framing against paho's, in both directions."""

import paho.mqtt.client as paho
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from stillmark.service.mqtt import packets
from stillmark.service.mqtt.packets import Splitter, acknowledgements, publications

topics = st.text("aé/山 ", min_size=1, max_size=200)
payloads = st.sampled_from([0, 1, 100, 126, 300, 16_370, 16_384, 70_000]).map(lambda size: b"\x80" * size)
ids = st.integers(1, 65535)


def written_by_paho(mqtt5, write):
    client, written = paho.Client(paho.CallbackAPIVersion.VERSION2, protocol=5 if mqtt5 else 4), []
    client._sock, client._packet_queue = True, lambda command, packet, *_: written.append(bytes(packet))
    write(client)
    client._sock = None
    return b"".join(written)


def split(stream, step, mqtt5):
    found = []
    splitter = Splitter(lambda *m: found.append(m), lambda *a: found.append(a), found.append, mqtt5=mqtt5)
    for start in range(0, len(stream), step):
        splitter.feed(stream[start : start + step])
    return found


@given(st.booleans(), topics, payloads, st.booleans(), ids)
def test_we_write_what_paho_writes(mqtt5, topic, payload, retain, packet):
    ours = publications([(topic, payload, retain)], [packet], mqtt5=mqtt5, can_retain=True)
    assert ours == written_by_paho(
        mqtt5, lambda c: c._send_publish(packet, topic.encode(), payload, 1, retain)
    )
    assert acknowledgements([0, -packet]) == written_by_paho(mqtt5, lambda c: c._send_puback(packet))


@settings(max_examples=60, deadline=None)
@given(
    st.booleans(),
    st.lists(st.tuples(topics, payloads, st.booleans(), st.integers(-9, 65535)), max_size=4),
    st.sampled_from([1, 3, 97, 1 << 17]),
)
def test_we_read_what_paho_writes_however_it_is_cut(mqtt5, messages, step):
    properties = Properties(PacketTypes.PUBLISH)
    properties.UserProperty = ("note", "x" * 200)

    def write(client):
        for topic, payload, retain, packet in messages:
            extra = properties if retain else None
            client._send_publish(
                abs(packet), topic.encode(), payload, int(packet != 0), retain, packet < 0, None, extra
            )
        client._send_pingreq()

    stream = written_by_paho(mqtt5, write) + b"\x40\x03\x01\x02\x87"
    assert split(stream, step, mqtt5) == [*messages, b"\xc0\x00", (258, 0x87)]


@pytest.mark.parametrize("step", [1, 70, 10_000])
def test_the_tail_of_a_huge_packet_is_thrown_away(monkeypatch, step):
    monkeypatch.setattr(packets, "KEPT_BYTES", 105)
    letters = [("a", b"x" * 1000, False), ("b", b"1", False)]
    stream = publications(letters, [1, 2], mqtt5=False, can_retain=True)
    assert split(stream, step, False) == [("a", b"x" * 100, False, 1), ("b", b"1", False, 2)]
