"""Our framing against paho's, in both directions."""

import random
from itertools import product

import paho.mqtt.client as paho
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from stillmark.service.mqtt import packets
from stillmark.service.mqtt.filters import disjoint
from stillmark.service.mqtt.packets import EXACTLY_ONCE, Splitter, acknowledgements, publications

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
    assert acknowledgements([packet + EXACTLY_ONCE]) == written_by_paho(
        mqtt5, lambda c: c._send_pubrec(packet)
    )
    unconfirmed = packets.unconfirmed_publications([(topic, payload, retain)], mqtt5=mqtt5, can_retain=True)
    assert unconfirmed == written_by_paho(
        mqtt5, lambda c: c._send_publish(0, topic.encode(), payload, 0, retain)
    )


@settings(max_examples=60, deadline=None)
@given(
    st.booleans(),
    st.lists(
        st.tuples(topics, payloads, st.booleans(), st.integers(-9, 65535) | ids.map(EXACTLY_ONCE.__add__)),
        max_size=4,
    ),
    st.sampled_from([1, 3, 97, 1 << 17]),
)
def test_we_read_what_paho_writes_however_it_is_cut(mqtt5, messages, step):
    properties = Properties(PacketTypes.PUBLISH)
    properties.UserProperty = ("note", "x" * 200)

    def write(client):
        for topic, payload, retain, packet in messages:
            extra = properties if retain else None
            exactly_once, number = divmod(abs(packet), EXACTLY_ONCE)
            qos = (packet != 0) + exactly_once
            client._send_publish(number, topic.encode(), payload, qos, retain, packet < 0, None, extra)
        client._send_pingreq()

    stream = written_by_paho(mqtt5, write) + b"\x40\x03\x01\x02\x87"
    assert split(stream, step, mqtt5) == [*messages, b"\xc0\x00", (258, 0x87)]


@pytest.mark.parametrize("seed", range(4))
def test_a_damaged_stream_gives_packets_or_a_refusal_however_it_is_cut(seed):
    def outcome(stream, step, mqtt5):
        found = []
        splitter = Splitter(lambda *m: found.append(m), lambda *a: found.append(a), found.append, mqtt5=mqtt5)
        try:
            for start in range(0, len(stream), step):
                splitter.feed(stream[start : start + step])
        except ValueError:
            found.append("malformed")
        return found

    chance, refused = random.Random(seed), 0
    for _ in range(1500):
        mqtt5, messages = chance.random() < 0.5, [("a/é", b"1" * chance.choice([0, 3, 140]), False)] * 3
        stream = bytearray(
            publications(messages, [1, 2, 3], mqtt5=mqtt5, can_retain=True) + acknowledgements([7])
        )
        for _ in range(chance.randint(1, 3)):
            place = chance.randrange(chance.choice([12, len(stream)]))
            stream[place : place + chance.randint(0, 2)] = chance.randbytes(chance.randint(0, 2))
        # Bytes of one packet that leaked into the reading of another would show as a difference here.
        whole = outcome(bytes(stream), len(stream), mqtt5)
        assert outcome(bytes(stream), chance.randint(1, 9), mqtt5) == whole
        refused += "malformed" in whole
    assert 0 < refused < 1500


def test_no_topic_matches_two_filters_and_none_is_lost():
    chance = random.Random(0)
    names = ["/".join(levels) for depth in range(1, 5) for levels in product("ab", repeat=depth)]
    for _ in range(300):
        wanted = [
            "/".join([*chance.choices("ab+", k=chance.randint(0, 2)), chance.choice("ab+#")])
            for _ in range(chance.randint(1, 5))
        ]
        for name in names:
            before, after = (
                sum(paho.topic_matches_sub(f, name) for f in some) for some in (wanted, disjoint(wanted))
            )
            assert min(before, 1) <= after <= 1


@pytest.mark.parametrize("step", [1, 70, 10_000])
def test_the_tail_of_a_huge_packet_is_thrown_away(monkeypatch, step):
    monkeypatch.setattr(packets, "KEPT_BYTES", 105)
    messages = [("a", b"x" * 1000, False), ("b", b"1", False)]
    stream = publications(messages, [1, 2], mqtt5=False, can_retain=True)
    assert split(stream, step, False) == [("a", b"x" * 100, False, 1), ("b", b"1", False, 2)]
