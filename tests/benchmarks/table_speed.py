"""How loading grows with the instrument table: `python -m tests.benchmarks.table_speed`"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

from stillmark.cli.main import _tune_the_process
from stillmark.cli.options import load_site
from stillmark.config.settings import Settings
from stillmark.pipeline.graph.plan import Plan
from stillmark.pipeline.monitor import Monitor
from stillmark.store.store import Store


def seconds(count):
    """CPU time of a reload, beside the ingest thread and on it. Each channel has a rule and a factor."""
    with TemporaryDirectory() as name, Store.writing(Path(name) / "data") as store:
        rows = "".join(f"site/p{k},prism,No. {k},{k},displacement,{10 + k},{1 + k}\n" for k in range(count))
        Path(name, "table.csv").write_text(f"channel,kind,description,east,quantity,warning,factor\n{rows}")
        Path(name, "site.toml").write_text('instruments = "table.csv"')
        with store.transaction():
            monitor = Monitor(store, Settings(), 0)
        start = process_time()
        settings = load_site(Path(name, "site.toml"))
        plan, read = Plan(settings), process_time()
        with store.transaction():
            monitor.configure(settings, plan)
        return read - start, process_time() - read


if __name__ == "__main__":
    _tune_the_process()
    seconds(3)
    for count in map(int, sys.argv[1:] or (300, 3000)):
        print(
            "{:>6,} channels: {:.3f} s beside the ingest thread, {:.3f} s on it".format(
                count, *seconds(count)
            )
        )
