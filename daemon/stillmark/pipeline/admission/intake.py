"""A batch's way into the store and on to the runner: the same for the daemon, an import and a replay."""

from collections.abc import Callable, Sequence

from stillmark.config.settings import SiteSettings
from stillmark.errors import InputError
from stillmark.formats.units import conversion, in_known_units
from stillmark.pipeline.admission.baselines import DefaultBaselines
from stillmark.pipeline.admission.repeats import Admitted, admit
from stillmark.pipeline.audit.actions import Actions
from stillmark.pipeline.graph.listener import Listener
from stillmark.pipeline.graph.nodes import Nodes
from stillmark.pipeline.graph.plan import Plan
from stillmark.pipeline.tracking.runner import Runner, Stopwatch
from stillmark.readings import Batch, Reason
from stillmark.store.channels import DERIVATION
from stillmark.store.store import Store


def make_plan(store: Store, site: SiteSettings, plan: Plan | None = None) -> Plan:
    measured = store.measured()
    if plan:
        plan.meet(measured)
    else:
        plan = Plan(site, measured)
    if clashes := [name for name in measured if name in plan.maker]:
        raise InputError(
            f"{plan.maker[clashes[0]][1:]} makes {clashes[0]}, but a station's channel has that name"
        )
    return plan


class Intake:
    def __init__(
        self,
        store: Store,
        plan: Plan,
        actions: Actions,
        listener: Listener,
        max_channels: int,
        stopwatch: Stopwatch | None = None,
    ) -> None:
        self._store, self._plan, self._max_channels = store, plan, max_channels
        self.nodes = Nodes(store, plan, actions.edits, listener)
        self.runner = Runner(store, self.nodes, listener, stopwatch)
        self.baselines, self._renamed = DefaultBaselines(store, self.nodes, actions), actions.renamed
        self.dormant = {name for name in store.channels.names if not name.startswith(DERIVATION)}
        """Channels that only earlier settings had named or made. A reading starts one as if it were new."""
        self.dormant -= {*store.measured(), *plan.expected(), *plan.maker}

    def receive(
        self, batch: Batch, now: int, *, live: bool, is_raised: Callable[[str], bool] = lambda name: False
    ) -> Admitted:
        channels = self._store.channels
        batch = self.in_own_terms(batch)
        admitted = admit(self._store, batch, self._start_channels(batch.names))
        for name, unit in batch.units.items():
            if name in channels.ids:
                channels.set_unit(channels.ids[name], unit)
        if admitted.late.any():
            self.baselines.hold(admitted.rows[admitted.late], now, is_raised)
        if len(admitted.rows):
            self.runner.take(admitted.rows, admitted.late, live=live)
        return admitted._replace(rejects=batch.rejects + admitted.rejects)

    def in_own_terms(self, batch: Batch) -> Batch:
        """Under the channels' present names, and in their units."""
        return in_known_units(batch.renamed(self._renamed) if self._renamed else batch, self._unit_of)

    def _unit_of(self, name: str, stated: str) -> str:
        """The first that was stated; unless the settings accept a new one, from which nothing converts."""
        channels = self._store.channels
        known = channels.units[channels.ids[name]] if name in channels.ids else ""
        if not known or conversion(stated, known):
            return known or stated
        settings = self._plan.site.channel(name)  # With a calibration, its `unit` is that of the result.
        return stated if settings.unit == stated and not settings.calibrations else known

    def _start_channels(self, names: Sequence[str]) -> dict[str, tuple[Reason, str]]:
        """Returns the names that cannot be channels, with the reasons."""
        known, makers = self._store.channels.ids, self._plan.maker
        refused = {
            name: (Reason.BAD_NAME, f"{makers[name][1:]} makes this channel")
            for name in names
            if name in makers
        }
        if new := [name for name in names if name not in known and name not in refused]:
            room = max(0, self._max_channels - len(known))
            full = f"there are {self._max_channels} channels already: raise max_channels if that is intended"
            refused |= dict.fromkeys(new[room:], (Reason.TOO_MANY_CHANNELS, full))
            refused |= self._add(new[:room])
        if self.dormant and (woken := [name for name in names if name in self.dormant]):
            refused |= self._add(woken)
            self.dormant -= set(woken) - refused.keys()
        return refused

    def _add(self, names: Sequence[str]) -> dict[str, tuple[Reason, str]]:
        try:
            self.nodes.add_channels(names)
        except InputError as error:
            if len(names) == 1:
                return {names[0]: (Reason.BAD_NAME, str(error))}
            return self._add(names[: len(names) // 2]) | self._add(names[len(names) // 2 :])
        return {}
