"""A store's results, complete, for readers outside the daemon: `export` and `report`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from heapq import merge
from pathlib import Path
from tempfile import TemporaryDirectory

from stillmark.config.settings import SiteSettings
from stillmark.engine.events import Event
from stillmark.engine.profile import Recipe
from stillmark.pipeline.admission.intake import make_plan
from stillmark.pipeline.audit.actions import Actions
from stillmark.pipeline.audit.settings_log import site_at
from stillmark.pipeline.graph.plan import Plan
from stillmark.pipeline.offline import Offline
from stillmark.store.store import Store
from stillmark.times import BEGINNING, END


@dataclass
class Results:
    store: Store
    plan: Plan
    actions: Actions
    end: int
    """The time of the site's latest reading."""
    record: Store | None = None
    """The daemon's own store, if the estimates had to be worked out in another."""

    def names(self) -> list[str]:
        """Of the nodes, and of whatever else has an alarm, in one order."""
        names = [name for family in self.plan.families(self.store.channels.ids) for name in family]
        alarmed = (self.record or self.store).db.execute("SELECT DISTINCT channel FROM alarms")
        return names + sorted({name for (name,) in alarmed}.difference(names))

    def announced(self, end: int = END) -> list[Event]:
        """The alarms, exceedances and silences up to a time, in the order in which they were sent."""
        return (self.record or self.store).events.announced(None, end)

    def site_at(self, time: int) -> SiteSettings:
        return site_at(self.record or self.store, time) or self.plan.site

    def nodes(self) -> list[int]:
        """In one order, whatever order the readings came in."""
        ids = self.store.channels.ids
        return [ids[name] for family in self.plan.families(ids) for name in family if name in ids]

    def channels(self) -> list[int]:
        return [node for node in self.nodes() if self.store.estimates.latest["time"][node] > BEGINNING]

    def recipe(self, channel: int) -> Recipe:
        return self.plan.profile(self.store.channels.names[channel]).recipe

    def unit(self, channel: int) -> str:
        return self.recipe(channel).unit(self.store.channels.units[channel])

    def events(self, node: int) -> list[Event]:
        return self.events_of(self.store.channels.names[node])

    def events_of(self, name: str) -> list[Event]:
        """Those that the readings bear out, in time order; and among them the alarms, in the order sent."""
        node = self.store.channels.ids.get(name)
        found = [] if node is None else self.store.events.from_origin(node)
        return list(
            merge(found, (self.record or self.store).events.announced(name), key=lambda event: event.time)
        )


def note_settings(store: Store, site: SiteSettings) -> None:
    store.memory["site"] = site.model_dump_json(exclude_unset=True)


def noted_settings(store: Store) -> SiteSettings:
    return SiteSettings.model_validate_json(store.memory.get("site", "{}"))


def note_progress(store: Store, *, behind: bool) -> None:
    if store.memory.get("behind") != behind:
        store.memory["behind"] = behind


def latest_reading(store: Store) -> int:
    return int(store.readings.latest["time"].max(initial=BEGINNING))


@contextmanager
def stored_results(folder: Path) -> Iterator[Results]:
    """What the daemon has worked out; or, if it is in mid-rebuild or was another release, what it will."""
    with Store.reading(folder) as store:
        is_behind = store.memory.get("behind") or store.db.execute("SELECT 1 FROM back_fill").fetchone()
        plan, channels = make_plan(store, noted_settings(store)), store.channels
        made = (
            (name, recipe) for name, recipe in zip(channels.names, channels.recipes, strict=True) if recipe
        )
        if not is_behind and all(recipe == plan.recipe(name) for name, recipe in made):
            yield Results(store, plan, Actions(store.db), latest_reading(store))
            return
    with (
        Store.reading(folder, for_long=True) as store,
        TemporaryDirectory(prefix="stillmark-") as scratch,
        Store.writing(Path(scratch), durable=False) as copy,
    ):
        plan, actions = make_plan(store, noted_settings(store)), Actions(store.db)
        copy.references.update(store.references)
        offline = Offline(copy, plan, actions)
        offline.copy(store, store.measured())
        offline.catch_up()
        _copy_pruned_events(store, copy)
        yield Results(copy, plan, actions, latest_reading(store), store)


def _copy_pruned_events(store: Store, copy: Store) -> None:
    """Their readings are gone, so they cannot be worked out again."""
    for node in map(int, store.cuts):
        if (same := copy.channels.ids.get(store.channels.names[node])) is not None:
            copy.events.add(
                (same, event) for event in store.events.from_origin(node) if event.time < store.pruned(node)
            )
