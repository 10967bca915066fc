"""Infers the silent members of a group. It costs nothing while all report."""

import numpy as np

from stillmark.arrays import Floats, Rows
from stillmark.engine.epochs import Epochs
from stillmark.engine.stage import History
from stillmark.estimation.groups.imputation import (
    FEWEST_EPOCHS,
    PREDICTORS,
    Imputer,
    most_correlated,
    record_type,
)

_WINDOW = 600
"""Epochs to learn from."""


class Inference:
    def __init__(self, members: tuple[str, ...]) -> None:
        self._members = members
        predictors = min(PREDICTORS, len(members) - 1)
        layout = np.dtype([
            ("model", record_type(predictors)),
            ("columns", "f8", (predictors + 1,)),  # the members in the model
            ("leads", "f8", (predictors + 1,)),  # how long after the silent member each of them reads
            ("learned_at", "f8"),
            ("interval", "f8"),
            ("silent_since", "f8"),
            ("said_at", "f8"),
        ])  # fmt: skip
        self.initial = np.zeros(len(members), layout)

    def infer(
        self, records: Rows, member: int, epochs: Epochs, epoch: int, history: History
    ) -> tuple[float, float] | None:
        """The value and sigma of a member that missed this epoch, if enough is known."""
        record, times = records[member], epochs.latest("time", epoch)
        due, interval = epochs.missed[epoch, member], epochs.intervals[epoch, member]
        if record["silent_since"] != times[member]:
            record["silent_since"] = record["said_at"] = times[member]
            self._prepare(record, member, epochs, epoch, history)
        size = int(record["model"]["size"])
        if not size:
            return None
        columns = record["columns"][:size].astype(np.int64)
        fresh = times[columns] > record["said_at"] + record["leads"][:size] + interval / 2
        values, weights = (
            np.where(fresh, epochs.latest("value", epoch)[columns], np.nan),
            epochs.latest("weight", epoch)[columns],
        )
        record["said_at"], now = due, (due - record["learned_at"]) / record["interval"]
        return Imputer(record["model"]).step(_without_blunders(values, weights), now)

    def _prepare(self, record: np.void, member: int, epochs: Epochs, epoch: int, history: History) -> None:
        """Learn the member's model, unless a recent one will do, and bring it up to the start of the silence."""
        times, interval = epochs.latest("time", epoch), epochs.intervals[epoch, member]
        last, now, model = times[member], int(np.nanmax(times)), record["model"]
        columns = record["columns"][: int(model["size"])].astype(np.int64)
        leads = times - epochs.missed[epoch, member]
        reporting = np.abs(leads) < interval
        recent = last - record["learned_at"] < model["epochs"] * record["interval"] / 2
        grid = _grid(self._read(history, member, last - _WINDOW * interval, int(last))["time"], interval)
        if not (recent and reporting[columns[1:]].any()):
            model["size"], leads[member], reporting[member] = 0, 0.0, False
            columns = np.array([member, *np.flatnonzero(reporting)])
            table = self._table(history, columns, leads[columns], grid, interval, now)
            if np.count_nonzero(~np.isnan(table[:, 0])) < FEWEST_EPOCHS:
                return
            chosen = most_correlated(table)
            Imputer(model).learn(table[:, chosen])
            columns = columns[chosen]
            record["columns"][: len(columns)], record["leads"][: len(columns)] = columns, leads[columns]
            record["learned_at"], record["interval"] = last, interval
        table = self._table(history, columns, record["leads"][: len(columns)], grid, interval, now)
        Imputer(model).start(table, (last - record["learned_at"]) / record["interval"])

    def _read(self, history: History, member: int, start: float, end: int) -> Rows:
        return history.estimates(self._members[member], int(start), end)

    def _table(
        self, history: History, columns: np.ndarray, leads: Floats, grid: Floats, interval: float, now: int
    ) -> Floats:
        """Each member's reading nearest to its turn in each epoch of the grid."""
        values, weights = np.full((2, len(grid), len(columns)), np.nan)
        for j, (member, lead) in enumerate(zip(columns, leads, strict=True)):
            if len(grid) and len(rows := self._read(history, member, grid[0] + lead - interval, now)):
                times = rows["time"].astype(np.float64)
                nearest = np.searchsorted((times[1:] + times[:-1]) / 2, grid + lead)
                near = np.abs(times[nearest] - grid - lead) < interval / 2
                values[near, j], weights[near, j] = (
                    rows["value"][nearest[near]],
                    rows["weight"][nearest[near]],
                )
        return _without_blunders(values, weights)


def _grid(times: np.ndarray, interval: float) -> Floats:
    """The member's own times, with its missed turns filled in."""
    if not len(times):
        return np.empty(0)
    turns = np.append(0, np.maximum(np.rint(np.diff(times) / interval), 1).cumsum())
    return np.interp(np.arange(turns[-1] + 1), turns, times)[-_WINDOW:]


def _without_blunders(values: Floats, weights: Floats) -> Floats:
    """A reading that its tracker doubts is left out, unless most of its epoch is doubted: they moved together."""
    seen = ~np.isnan(values)
    doubted = seen & (weights < 0.5)
    together = doubted.sum(axis=-1, keepdims=True) > np.maximum(seen.sum(axis=-1, keepdims=True) / 2, 1)
    return np.where(doubted & ~together, np.nan, values)
