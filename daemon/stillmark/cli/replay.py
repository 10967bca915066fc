"""`stillmark replay`"""

import sys
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Annotated

from typer import Option

from stillmark.cli.options import Config, DateOrder, Files, Out, Station, Timezone, load_site
from stillmark.errors import InputError

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from stillmark.readings import Batch

REPORT = "report.html"
_BATCHES_AHEAD = 10
Report = Annotated[bool, Option("--report", help=f"Also write {REPORT}.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Share the work over this Dask cluster.")]


def replay(
    files: Files,
    out: Out,
    config: Config = None,
    timezone: Timezone = None,
    date_order: DateOrder = None,
    station: Station = None,
    report: Report = False,
    scheduler: Scheduler = None,
) -> None:
    """Run files through the daemon's engine, to see what it would have said."""
    from stillmark.cli.terminal import print_soundness, print_summaries, print_tally, progress_bar, some_of

    settings = load_site(
        config, files__timezone=timezone, files__date_order=date_order, files__station=station
    )
    if report and scheduler:
        raise InputError("a report is drawn on one machine: leave out --report or --scheduler")

    from stillmark.formats.files import read_site_files

    with ExitStack() as stack:
        bar = stack.enter_context(progress_bar())
        reading = bar.add_task("Reading", total=1)
        in_turn = read_site_files(files, settings, {}, lambda share: bar.update(reading, completed=share))
        batches = stack.enter_context(_read_ahead(in_turn))

        from stillmark.pipeline.output.export import ESTIMATES, EVENTS, REJECTS, output_folder, write_rejects
        from stillmark.pipeline.replay.parts import WORTH_A_THREAD, Replay
        from stillmark.pipeline.replay.soundness import SENSITIVITY
        from stillmark.pipeline.tracking.warmup import cores

        outputs = {(out / name).resolve() for name in (ESTIMATES, EVENTS, REJECTS, SENSITIVITY)}
        if clashes := [file for file in files if file.resolve() in outputs]:
            raise InputError(f"the results would overwrite {clashes[0]}: choose another --out")
        stack.enter_context(output_folder(out))
        run = stack.enter_context(Replay.into(out, settings.site, settings.max_channels))
        run.load(batches)
        if not run.tally.readings:
            print_tally(run.tally)
            raise InputError(f"there is no reading in {', '.join(map(str, files[:3]))}")

        advance = partial(bar.advance, bar.add_task("Tracking", total=run.tally.readings))
        threads = min(cores(), run.tally.readings // WORTH_A_THREAD)
        if scheduler or (threads > 1 and not report and run.is_divisible()):
            executor, workers = stack.enter_context(_executor(scheduler, threads))
            summaries = run.run_in_parts(executor, workers, None if scheduler else advance)
        else:
            summaries, results = run.run_whole(advance)
            if report:
                from stillmark.presentation.report.writer import Cover, write_report

                write_report(results, out / REPORT, cover=Cover(annex=True), known_until=results.end)
        write_rejects(run.tally.rejects, out)
        # What was derived in parts is not in the replay's own store.
        present = {summary.channel for summary in summaries}
        absent, idle = [name for name in run.never_seen() if name not in present], run.idle_rules()
        if settings.alarms:
            run.soundness.write(out)
    print_summaries(summaries)
    print_soundness(run.soundness, idle)
    print_tally(run.tally)
    if absent:
        print(f"The settings name channels that these files lack: {some_of(absent)}.", file=sys.stderr)
    written = [
        ESTIMATES,
        EVENTS,
        *[SENSITIVITY] * bool(settings.alarms),
        *[REJECTS] * bool(run.tally.rejects),
        *[REPORT] * report,
    ]
    print(f"Wrote {', '.join(written)} in {out}")


@contextmanager
def _read_ahead(batches: Iterator["Batch"]) -> Iterator[Iterator["Batch"]]:
    """Reading starts at once, on a thread of its own, and so overlaps the engine's loading."""
    from concurrent.futures import ThreadPoolExecutor

    def read_one() -> "Batch | None":
        return next(batches, None)

    with ThreadPoolExecutor(1) as reader:
        coming = deque(reader.submit(read_one) for _ in range(_BATCHES_AHEAD))

        def take() -> "Batch | None":
            coming.append(reader.submit(read_one))
            return coming.popleft().result()

        yield iter(take, None)


@contextmanager
def _executor(scheduler: str | None, cores: int) -> Iterator[tuple["Executor", int]]:
    """Threads are enough on one machine: the kernels, SQLite and the CSV writer all release the GIL."""
    if scheduler is None:
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(cores) as threads:
            yield threads, cores
        return
    try:
        from distributed import Client

        client = Client(scheduler, timeout=10)
    except ImportError:
        raise InputError("--scheduler needs Dask: install stillmark[dask]") from None
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {scheduler}: {error}") from None
    with client:
        yield client.get_executor(pure=False), 2 * max(1, sum(client.nthreads().values()))
