"""Files through the daemon's own pipeline, in parts that need nothing from each other."""

import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from sys import maxsize
from tempfile import TemporaryDirectory

from stillmark.config.settings import SiteSettings
from stillmark.pipeline.announcing.idle_rules import IdleRule, IdleRules
from stillmark.pipeline.audit.actions import Actions
from stillmark.pipeline.graph.plan import Plan
from stillmark.pipeline.offline import Progress, Tally
from stillmark.pipeline.output.export import ESTIMATES, EVENTS, Summary, write_as_they_come
from stillmark.pipeline.replay.hindsight import Hindsight
from stillmark.pipeline.replay.soundness import Soundness, assess
from stillmark.pipeline.results import Results, latest_reading
from stillmark.pipeline.tracking.warmup import warm_up
from stillmark.readings import Batch
from stillmark.store.store import Store

WORTH_A_THREAD = 50_000
"""With fewer readings than this, a thread costs more to set up than it saves."""


class Replay:
    """The readings go to a scratch store first, so they may come in any order and need not fit in memory."""

    def __init__(self, site: SiteSettings, out: Path, scratch: Path, store: Store, max_channels: int) -> None:
        self._site, self._out, self._scratch, self._store = site, out, scratch, store
        self._plan, self._actions = Plan(site), Actions(store.db)
        self._offline = Hindsight(store, self._plan, self._actions, max_channels)
        self.tally, self.soundness = self._offline.tally, Soundness()

    @classmethod
    @contextmanager
    def into(cls, out: Path, site: SiteSettings, max_channels: int) -> Iterator["Replay"]:
        # Beside the results, since that disk has room for them, and a cluster's workers can reach it.
        with (
            TemporaryDirectory(prefix=".replay-", dir=out.absolute()) as scratch,
            Store.writing(Path(scratch), durable=False) as store,
        ):
            yield cls(site, out, Path(scratch), store, max_channels)

    def load(self, batches: Iterable[Batch]) -> None:
        with ThreadPoolExecutor(1) as beside:
            warming = None
            for batch in batches:
                if warming is None and len(batch.rows):
                    warming = beside.submit(warm_up, self._site)
                self._offline.load([batch])

    def never_seen(self) -> list[str]:
        return [name for name in self._plan.expected() if name not in self._store.channels.ids]

    def idle_rules(self) -> list[IdleRule]:
        return IdleRules(self._plan).among(self._store.measured())

    def is_divisible(self) -> bool:
        return len(self._plan.families(self._store.measured())) > 1

    def run_whole(self, progress: Progress) -> tuple[list[Summary], Results]:
        results = Results(self._store, self._plan, self._actions, latest_reading(self._store))
        summaries = write_as_they_come(self._offline.run(results.end, progress), results, self._out)
        self.soundness = assess(results)
        return summaries, results

    def run_in_parts(self, executor: Executor, workers: int, progress: Progress | None) -> list[Summary]:
        """Give no `progress` to an executor of other processes."""
        with self._store.transaction():
            self._store.readings.tidy(wholly=True)
        parts = self._split(workers)
        run = partial(_run_part, self._site, self._scratch, latest_reading(self._store), progress)
        summaries = []
        for number, (some, tally, soundness) in enumerate(executor.map(run, range(len(parts)), parts)):
            summaries += some
            self.soundness.add(soundness)
            self.tally.add_rejects(tally.rejects)
            for name in (ESTIMATES, EVENTS):
                _append(self._scratch / str(number) / name, self._out / name, first=number == 0)
            shutil.rmtree(self._scratch / str(number))
        return summaries

    def _split(self, count: int) -> list[list[str]]:
        """Whole families, in the order of the results, with about as many readings in each part."""
        measured, sizes = set(self._store.measured()), self._store.readings.counts()
        parts: list[list[str]] = [[] for _ in range(count)]
        total, before = sum(sizes.values()) or 1, 0
        for family in self._plan.families(measured):
            names = [name for name in family if name in measured]
            size = sum(sizes[self._store.channels.ids[name]] for name in names)
            parts[min(count - 1, count * (before + size // 2) // total)] += names
            before += size
        return [part for part in parts if part] or [[]]


def _run_part(
    site: SiteSettings,
    scratch: Path,
    end: int,
    progress: Callable[[int], None] | None,
    number: int,
    names: Sequence[str],
) -> tuple[list[Summary], Tally, Soundness]:
    folder = scratch / str(number)
    shutil.rmtree(folder, ignore_errors=True)  # a cluster runs a part again if its worker is lost
    with Store.reading(scratch) as source, Store.writing(folder, durable=False) as store:
        plan, actions = Plan(site, names), Actions(store.db)
        offline = Hindsight(store, plan, actions, maxsize)
        offline.copy(source, names)
        results = Results(store, plan, actions, end)
        summaries = write_as_they_come(offline.run(end, progress), results, folder, header=number == 0)
        return summaries, offline.tally, assess(results)


def _append(part: Path, whole: Path, *, first: bool) -> None:
    if first:
        whole.unlink(missing_ok=True)  # ext4 would flush a file that replaces another
        part.rename(whole)
        return
    with part.open("rb") as source, whole.open("ab") as target:
        shutil.copyfileobj(source, target, 1 << 20)
