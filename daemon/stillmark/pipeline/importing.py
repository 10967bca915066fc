"""Loads history into a daemon's own store."""

from collections.abc import Iterable

from stillmark.config.settings import Settings
from stillmark.pipeline.actions import Actions
from stillmark.pipeline.admission import set_aside_early
from stillmark.pipeline.intake import make_plan
from stillmark.pipeline.offline import Offline, Progress
from stillmark.pipeline.results import note_progress, note_settings, noted_settings
from stillmark.readings import Batch
from stillmark.store.store import Store


class Import:
    def __init__(self, store: Store, settings: Settings, now: int) -> None:
        self._store, self._now = store, now
        # With no settings for the site, the daemon's last ones hold: others would have everything rebuilt.
        site = settings.site if settings.site.model_fields_set else noted_settings(store)
        plan = make_plan(store, site)
        with store.transaction():
            note_settings(store, site)
            note_progress(store, behind=True)
        self._offline = Offline(store, plan, Actions(store.db), settings.max_channels)
        self.tally = self._offline.tally

    def load(self, batches: Iterable[Batch]) -> None:
        self._offline.load(set_aside_early(self._store, batch, self._now) for batch in batches)

    def catch_up(self, progress: Progress) -> None:
        """Readings that the daemon still owes an estimate are left for it to run."""
        if not self._store.channels.owed:
            self._offline.catch_up(progress)
        with self._store.transaction():
            note_progress(self._store, behind=bool(self._store.channels.owed))
            self._store.memory["imported"] = True
