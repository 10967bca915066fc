"""Promise 5: a guard that is off says so."""

from tests.alarms.helpers import rule
from tests.pipeline.bench import series


def test_rules_that_guard_nothing_are_named(open_bench):
    bench = open_bench(
        '[[channels]]\nmatch = "rain/+"\nkind = "rain"\n'
        + rule(name="sound", match="wall/+/z")
        + rule(name="typo", match="wall/+/Z")
        + rule("rate", name="untracked", match="rain/+")
        + rule("residual", name="unfrozen", match="wall/#")
        + rule(limits="warning = 1\nat_least = 2", name="too few", match="wall/#")
    )
    bench.send(series("wall/1/z", [0]) + series("rain/1", [0]))
    idle = {rule.name: why for rule, why in bench.monitor.idle_rules()}
    assert list(idle) == ["typo", "untracked", "unfrozen", "too few"]
    assert "wall/1/z" in idle["typo"]
    bench.send(series("wall/2/Z", [0]))
    assert [rule.name for rule, _ in bench.monitor.idle_rules()] == ["untracked", "unfrozen"]
