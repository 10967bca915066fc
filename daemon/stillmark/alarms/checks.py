"""One rule on one channel, as a state machine with two witnesses.

The *reading* is the plain number, whatever its weight. The *filtered* number is what the tracker makes of it.
Either raises an alarm. Only both, on the latest reading, clear it.
"""

import numpy as np

from stillmark.arrays import Floats, Ints, Rows
from stillmark.compiled import kernel, piece
from stillmark.flags import Flag
from stillmark.times import BEGINNING, DAY

VALUE, ESTIMATE, DISPLACEMENT, RESIDUAL, RATE, ACCELERATION, CHANGE, TOTAL, JUMP = range(9)
"""What a check tests. The last three get their numbers from `windows`."""
ESTIMATED, PROVISIONAL, MISDATED, TRACKED = range(4)
"""Where rows come from. All but the first clear nothing: they hold a reading, and the last a provisional estimate."""

READINGS_TO_RAISE, SLOW_READINGS_TO_RAISE, READINGS_TO_CLEAR = 3, 2, 3
SLOW = int(0.495 * DAY)
"""Readings this far apart are slow: 12 hours, less a logger's jitter."""
READINGS_TO_WARM_UP = 3
"""Before its third reading, a channel's estimate cannot be told from a blunder."""
SHORT_REST, LONG_REST = DAY // 24, 7 * DAY
"""An exceedance is news again this long after the last: if the readings were well inside since, and if not."""
WELL_INSIDE = 4.0
"""Sigmas of the noise. From further inside, noise alone takes one reading in 30,000 past a limit."""

CHECK = np.dtype(
    [
        ("state", "i8"),  # its row in the table of states, which the rules of one name share
        ("quantity", "i8"),
        ("since", "i8"),
        ("until", "i8"),
        ("limits", "f8", (2, 3)),  # low and high, for watch, warning and critical
        ("hysteresis", "f8"),  # NaN if it follows the noise
        ("persistence", "i8"),  # 0 if unset
        ("hold", "i8"),
        ("to_raise", "i8"),  # plain readings in a row
        ("filtered", "i8"),  # 1 if the estimate is more than a copy of the reading
    ]
)
STATE = np.dtype(
    [
        ("level", "<i8"),
        ("since", "<i8"),  # of the rule that it last followed
        ("age", "<i8"),  # estimates under that rule, up to READINGS_TO_CLEAR + 1
        ("seen", "<i8"),  # estimates, up to READINGS_TO_WARM_UP
        ("read_at", "<i8"),  # the time of the last plain reading
        ("reached", "<i8"),  # its level; negative on the low side
        ("readings_past", "<i8", 3),  # in a row, for each level
        ("misdated_at", "<i8"),  # the same three, of any misdated readings that have arrived since
        ("misdated_reached", "<i8"),
        ("misdated_past", "<i8", 3),
        ("filtered_past", "<i8", 3),
        ("calm", "<i8"),  # readings in a row at which both witnesses were inside the level
        ("exceeded", "<i8"),  # the highest level of this excursion
        ("exceeded_at", "<i8"),  # its last reading
        ("inside", "<i8"),  # readings in a row since then with the channel well inside
        ("value", "<f8"),  # the quantity, at the last estimate
        ("past", "<i8"),  # the level that either witness then reached
        ("holds", "<i8"),  # the same, with the hysteresis; of all the calm readings, the highest
        ("busy", "<i8"),  # 1 unless it is at rest
        ("unsaved", "<i8"),
    ]
)
"""This layout is part of the store's format."""
FINDING = np.dtype(
    [
        ("row", "i8"),
        ("check", "i8"),
        ("level", "i8"),
        ("previous", "i8"),  # EXCEEDANCE if the level has not changed
        ("value", "f8"),
        ("gap", "i8"),  # since the reading before, or 0
        ("new_rule", "i8"),
    ]
)
EXCEEDANCE = -1
_BLUNDER, _INFERRED, _MAINTENANCE = Flag.BLUNDER.value, Flag.INFERRED.value, Flag.MAINTENANCE.value


def at_rest(count: int) -> Rows:
    states = np.zeros(count, STATE)
    for field in ("since", "read_at", "misdated_at", "exceeded_at"):
        states[field] = BEGINNING
    states["value"] = np.nan
    return states


def run_checks(rows: Rows, first: Ints, stop: Ints, checks: Rows, states: Rows, source: int) -> Rows:
    """Hold each row against `checks[first:stop]`. Advances the states, and returns the findings."""
    findings = np.empty(2 * int((stop - first).sum()), FINDING)
    return findings[: _run(rows, first, stop, checks, states, source, findings)]


@piece
def _witnesses(row: np.void, quantity: int) -> tuple[float, float, float, float, int]:
    """The quantity as published, as read and as filtered; its hysteresis; and filtered numbers that raise."""
    value, noise = row["value"], row["noise"]
    if quantity in (RATE, ACCELERATION):
        # The tracker's proof has waited already. Both it and the published number must be inside to clear.
        published, sigma, proven = row["rate"], row["rate_sigma"], row["proven_rate"]
        if quantity == ACCELERATION:
            published, sigma = row["acceleration"], row["acceleration_sigma"]
            proven = row["proven_acceleration"]
        return published, np.nan, proven, np.fmax(3 * sigma, 0.25 * abs(published)), 1
    if quantity in (VALUE, CHANGE, TOTAL):
        return value, value, (row["estimate"] if quantity == CHANGE else np.nan), 3 * noise, 1
    published, reading = row["estimate"], value
    if quantity != ESTIMATE:
        published = row["displacement"] if quantity == DISPLACEMENT else row["residual"]
        reading = published if row["flags"] & _MAINTENANCE else published + (value - row["estimate"])
    needed = READINGS_TO_RAISE if row["flags"] & _BLUNDER else 1
    return published, reading, published, np.fmax(1.5 * noise, 3 * row["sigma"]), needed


@piece
def _level_of(number: float, limits: Floats, margin: float) -> int:
    """The highest level whose limit is reached, or is less than the margin away; negative on the low side."""
    for level in range(3, 0, -1):
        if number + margin >= limits[1, level - 1]:
            return level
        if number - margin <= limits[0, level - 1]:
            return -level
    return 0


@piece
def _confirmed(in_a_row: Ints, reached: int, needed: int, limits: Floats) -> int:
    """Count one more number. Returns the highest level that enough of them in a row have reached."""
    confirmed = 0
    for k in range(3):
        in_a_row[k] = in_a_row[k] + 1 if abs(reached) > k else 0
        if in_a_row[k] >= needed and (limits[0, k] > -np.inf or limits[1, k] < np.inf):
            confirmed = k + 1
    return confirmed


@piece
def _is_exceedance(state: np.void, reached: int, well_inside: bool, time: int) -> bool:
    """Whether the reading begins an excursion, or takes it to a higher level."""
    if not reached:
        is_rested = state["inside"] >= READINGS_TO_CLEAR
        state["inside"] = state["inside"] + 1 if well_inside or is_rested else 0
        return False
    rest = SHORT_REST if state["inside"] >= READINGS_TO_CLEAR else LONG_REST
    if not (state["reached"] or state["misdated_reached"]) and time - state["exceeded_at"] >= rest:
        state["exceeded"] = 0
    is_news = abs(reached) > state["exceeded"]
    state["exceeded"], state["exceeded_at"], state["inside"] = max(state["exceeded"], abs(reached)), time, 0
    return is_news


@piece
def _read(state: np.void, check: np.void, row: np.void, reached: int, source: int) -> tuple[int, int]:
    """Count a plain reading. Returns the level that it confirms, and the time since the reading before."""
    time, last = row["time"], max(state["read_at"], state["misdated_at"] if source == MISDATED else BEGINNING)
    gap = time - last if last > BEGINNING else 0
    needed = min(check["to_raise"], SLOW_READINGS_TO_RAISE) if gap >= SLOW else check["to_raise"]
    if source == MISDATED:
        # They carry on from the true readings, but say nothing against them.
        if state["misdated_at"] == BEGINNING:
            state["misdated_reached"] = state["reached"]
            for k in range(3):
                state["misdated_past"][k] = state["readings_past"][k]
        in_a_row, before = state["misdated_past"], state["misdated_reached"]
        state["misdated_at"], state["misdated_reached"] = time, reached
    else:
        in_a_row, before = state["readings_past"], state["reached"]
        if reached * state["misdated_reached"] > 0:  # a run goes on when the clock is mended
            for k in range(3):
                in_a_row[k] = max(in_a_row[k] * (reached * before > 0), state["misdated_past"][k])
            before = reached
        state["read_at"], state["reached"] = time, reached
        state["misdated_at"], state["misdated_reached"] = BEGINNING, 0
    if time == last:  # it replaces the reading that was counted
        for k in range(abs(before)):
            in_a_row[k] -= 1
    if reached * before < 0:
        in_a_row[:] = 0
    return _confirmed(in_a_row, reached, check["persistence"] or needed, check["limits"]), gap


@piece
def _follow_limits(state: np.void, check: np.void, row: np.void, source: int) -> tuple[float, float, int]:
    """Returns the number that decided the level; the reading, if it is an exceedance; and the gap before it."""
    published, reading, filtered, margin, needed = _witnesses(row, check["quantity"])
    limits, level, decisive, exceedance, gap = check["limits"], state["level"], published, np.nan, 0
    rounding = 1e-15 * abs(row["value"])
    # However noisy the channel, an alarm must be able to clear between a low and a high limit.
    widest = (limits[1].min() - limits[0].max()) / 4
    if np.isnan(check["hysteresis"]):
        margin = rounding if np.isnan(margin) else min(margin, widest) + rounding
    else:
        margin = check["hysteresis"]
    if row["flags"] & _INFERRED and check["quantity"] <= RESIDUAL:
        margin = np.fmax(margin, 3 * row["sigma"])  # a guess is no evidence of recovery

    reached = _level_of(reading, limits, rounding)
    last = state["misdated_at"] if source == MISDATED else state["read_at"]
    before, is_new = state["misdated_reached"] if source == MISDATED else state["reached"], row["time"] > last
    # A derived row is made again if one of its inputs comes after the wait for it is over.
    is_worse = source != ESTIMATED and row["time"] == last and abs(reached) > abs(before)
    if (is_new or is_worse) and not np.isnan(reading):
        centre = row["estimate"] if check["quantity"] == VALUE else published
        well_inside = _level_of(centre, limits, min(np.fmax(WELL_INSIDE * row["noise"], 0.0), widest)) == 0
        if _is_exceedance(state, reached, well_inside, row["time"]):
            exceedance = reading
        confirmed, gap = _read(state, check, row, reached, source)
        if confirmed > level:
            level, decisive = confirmed, reading

    if source == ESTIMATED and not np.isnan(published):
        if np.isnan(reading):  # a rate, which has no plain reading to end a run of misdated ones
            state["misdated_at"], state["misdated_reached"] = BEGINNING, 0
        state["seen"] = min(state["seen"] + 1, READINGS_TO_WARM_UP)
        shown = _level_of(filtered, limits, rounding)
        confirmed = _confirmed(state["filtered_past"], shown, check["persistence"] or needed, limits)
        may_raise = check["filtered"] and (check["persistence"] or state["seen"] == READINGS_TO_WARM_UP)
        if may_raise and confirmed > state["level"] and confirmed >= level:
            level, decisive = confirmed, filtered
        state["value"], state["past"] = published, max(abs(reached), abs(shown))
        lingering = max(abs(_level_of(published, limits, margin)), abs(_level_of(filtered, limits, margin)))
        # A drop goes no further than all its readings allow: the last of them may be a dropout.
        state["holds"] = max(lingering, abs(reached), state["holds"] if state["calm"] else 0)
        state["calm"] = state["calm"] + 1 if state["holds"] < level else 0
        # Provisional readings may have come since this row. They hold up a drop only if one was past a limit.
        is_current = row["time"] >= state["read_at"] or row["time"] > state["exceeded_at"]
        if state["calm"] >= (check["persistence"] or READINGS_TO_CLEAR) and is_current:
            level, state["calm"] = state["holds"], 0
    elif check["quantity"] in (RATE, ACCELERATION) and is_new and not np.isnan(filtered):
        # A provisional tracker's proof counts as a plain reading does: it raises, and holds up a clear.
        confirmed, gap = _read(state, check, row, _level_of(filtered, limits, rounding), source)
        if state["reached"]:
            state["exceeded_at"] = row["time"]
        if confirmed > level:
            level, decisive = confirmed, filtered
    else:
        # The true estimates will be counted, so a provisional one raises only where one is enough.
        is_enough = (check["persistence"] or needed) == 1 and state["seen"] == READINGS_TO_WARM_UP
        if source == TRACKED and is_enough and check["quantity"] in (ESTIMATE, DISPLACEMENT, RESIDUAL):
            shown = abs(_level_of(filtered, limits, rounding))
            if shown > state["level"] and shown >= level:
                level, decisive = shown, filtered
        if abs(reached) >= level:
            state["calm"] = 0
    state["level"] = level
    return decisive, (exceedance if abs(reached) > level else np.nan), gap


@piece
def _follow_jumps(state: np.void, check: np.void, row: np.void, source: int) -> float:
    """A jump is a moment, so its alarm is held for a while. `value` is its size, or NaN."""
    if source == ESTIMATED and row["time"] - state["exceeded_at"] >= check["hold"]:
        state["level"], state["value"] = 0, np.nan
    reached = abs(_level_of(row["value"], check["limits"], 0.0))
    if reached > 0:
        state["level"] = max(state["level"], reached)
        state["exceeded_at"], state["value"] = row["time"], row["value"]
    state["past"], state["holds"] = state["level"], state["level"]
    return row["value"]


@piece
def _report(finding: np.void, row: int, check: int, level: int, previous: int, value: float) -> None:
    finding["row"], finding["check"], finding["value"] = row, check, value
    finding["level"], finding["previous"] = level, previous


@kernel
def _run(rows: Rows, first: Ints, stop: Ints, checks: Rows, states: Rows, source: int, findings: Rows) -> int:
    count = 0
    for i in range(len(rows)):
        for k in range(first[i], stop[i]):
            row, check = rows[i], checks[k]
            if not check["since"] <= row["time"] < check["until"]:
                continue
            state = states[check["state"]]
            previous, replaced = state["level"], check["since"] > state["since"]
            if replaced:
                state["since"], state["age"], state["exceeded"] = check["since"], 0, 0
            if check["quantity"] == JUMP:
                value, exceedance, gap = _follow_jumps(state, check, row, source), np.nan, 0
            else:
                value, exceedance, gap = _follow_limits(state, check, row, source)
            state["age"] = min(state["age"] + (source == ESTIMATED), READINGS_TO_CLEAR + 1)
            if state["level"] != previous or replaced:
                _report(findings[count], i, k, state["level"], previous, value)
                findings[count]["new_rule"] = check["since"] > BEGINNING and state["age"] <= READINGS_TO_CLEAR
                count += 1
            if not np.isnan(exceedance):
                reached = state["misdated_reached"] if source == MISDATED else state["reached"]
                _report(findings[count], i, k, abs(reached), EXCEEDANCE, exceedance)
                findings[count]["gap"] = gap
                count += 1

            # Most states are at rest, and are not written at every commit.
            waiting = state["exceeded"] and state["inside"] <= READINGS_TO_CLEAR
            unusual = source != ESTIMATED or check["quantity"] >= CHANGE or state["age"] <= READINGS_TO_CLEAR
            busy = state["level"] or state["past"] or waiting or unusual
            state["unsaved"] = bool(state["unsaved"] or state["busy"] or busy)
            state["busy"] = bool(busy)
    return count
