from hypothesis import given
from hypothesis import strategies as st

from stillmark.engine.networks.epochs import closed_epochs
from stillmark.times import END


def cut(readings, stations=(0, 0, 0, 0), timeout=100, complete=END):
    times, slots = zip(*readings, strict=True) if readings else ((), ())
    return [
        (readings[epoch.members], epoch.end)
        for epoch in closed_epochs(times, slots, stations, timeout, complete)
    ]


def test_a_complete_epoch_closes_at_once_and_another_waits():
    whole = [(0, 0), (1, 1), (2, 2), (3, 3)]
    assert cut(whole, complete=0) == [(whole, 3)]
    assert cut(whole[:3], complete=101) == []
    assert cut(whole[:3], complete=102) == [(whole[:3], 102)]


def test_a_missed_first_sight_is_not_taken_from_the_next_round():
    rounds = [[(1, 1), (2, 2), (3, 3)], [(30, 0), (31, 1), (32, 2), (33, 3)]]
    assert [members for members, _ in cut(rounds[0] + rounds[1])] == rounds


def test_a_second_station_may_start_late():
    readings = [(0, 0), (1, 1), (50, 2), (51, 3)]
    assert cut(readings, stations=(0, 0, 1, 1)) == [(readings, 51)]


@given(st.sets(st.tuples(st.integers(0, 40), st.integers(0, 3))), st.lists(st.integers(0, 40)))
def test_batches_change_nothing_and_lose_nothing(readings, stops):
    readings, after, found = sorted(readings), -1, []
    for complete in [*sorted(stops), END]:
        found += cut([r for r in readings if after < r[0] <= complete], timeout=5, complete=complete)
        after = found[-1][1] if found else after
    assert [members for members, _ in found] == [members for members, _ in cut(readings, timeout=5)]
    assert [reading for members, _ in found for reading in members] == readings
