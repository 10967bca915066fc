"""Gives a channel's readings, edits and alarms to a new name. What was announced stays under the name that it had."""

from stillmark.errors import InputError, NeedsConfirmingError
from stillmark.pipeline.audit.actions import EDITS, Action, Details, Request
from stillmark.pipeline.monitor import Monitor
from stillmark.times import BEGINNING, END, iso


def rename(monitor: Monitor, request: Request, name: str, now: int) -> Details:
    store, plan, new = monitor.store, monitor.plan, request.to
    if new is None or new == name:
        raise InputError("rename needs the new name")
    for made in {name, new} & plan.maker.keys():
        raise InputError(f"{plan.maker[made][1:]} makes {made}: choose its name in the settings")
    if name in plan.expected():
        raise InputError(f"the settings still name {name}: write {new} there, reload, and then rename it")
    if (taken := monitor.actions.renamed.get(new, name)) != name:
        raise InputError(f"readings of {new} go to {taken}, since it was renamed: choose another name")
    if new not in monitor.actions.renamed and monitor.actions.in_force(new, "retire"):
        raise InputError(f"{new} is retired: undo that first")
    last = int(store.readings.latest["time"][store.channels.ids[name]])
    first = store.readings.first_time(store.channels.ids[new]) if new in store.channels.ids else None
    if first is not None and first <= last:
        raise InputError(f"{new} has readings of its own from {iso(first)}, before those of {name} end")
    if (lost := _settings_lost(monitor, name, new)) and not request.confirm:
        raise NeedsConfirmingError(
            f"the settings give {name} {lost}, and not {new}. If that is meant, confirm it"
        )
    return {"to": new, "end": None if first is None else last}


def check_reversible(monitor: Monitor, action: Action) -> None:
    new = action.to or ""
    since = [edit for kind in EDITS for edit in monitor.actions.in_force(new, kind) if edit.id > action.id]
    if since or monitor.actions.renamed.get(action.channel) != new:
        raise InputError(f"{new} has been edited or renamed since: undo that first, or rename it back")


def move(monitor: Monitor, action: Action, *, back: bool) -> None:
    """If the new name had readings already, only those up to the action's `end` go back."""
    store, names = monitor.store, (action.channel, action.to or "")
    store.add_channels([name for name in names if name not in store.channels.ids])
    old, new = reversed(names) if back else names
    source, target, end = store.channels.ids[old], store.channels.ids[new], action.end or END
    for rows in store.readings.blocks(source, end=end):
        rows["channel"] = target
        store.readings.append(rows)
    store.readings.delete(source, end=end)
    store.channels.set_unit(target, store.channels.units[target] or store.channels.units[source])
    if old in store.references:
        store.references[new] = store.references.pop(old)
    if str(source) in store.cuts:
        store.cuts[str(target)] = store.pruned(source)
    monitor.alarms.hand_over(source, target, {term.rule.name for term in monitor.plan.terms(new)})
    monitor.configure(monitor.settings)
    for channel in (source, target):
        monitor.nodes.edited(channel, BEGINNING)


def _settings_lost(monitor: Monitor, old: str, new: str) -> str:
    site = monitor.plan.site
    before, after = ({site.alarms[i].name for i in site.rules_for(name)} for name in (old, new))
    if before - after:
        return f"the alarm {min(before - after)}"
    return "a calibration" if site.channel(old).calibrations and not site.channel(new).calibrations else ""
