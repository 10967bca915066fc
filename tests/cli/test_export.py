"""`export` of chosen channels and dates, read back by other people's libraries."""

import csv
import json
import os
import re
import shutil
import tempfile
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from stillmark.cli.export import export
from stillmark.errors import InputError
from stillmark.formats import writing
from stillmark.pipeline.output import extracts
from stillmark.pipeline.results import note_progress, stored_results
from stillmark.store.store import Store
from tests.formats.helpers import read
from tests.pipeline.bench import Bench, at, noise, series

CONFIG = """timezone = "Europe/Zurich"
[[channels]]
match = "dam/#"
unit = "mm"
"""
TRAP = '=HYPERLINK("x")'


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    bench = Bench(tmp_path_factory.mktemp("site"), CONFIG)
    bench.send(series("dam/crest", noise(300) + np.repeat([0, 30], 150)))
    bench.send(series("dam/toe", noise(450, 1), interval=400) + series(TRAP, [1, 2]))
    export(bench.folder / "plain", bench.folder / "data")
    yield bench
    bench.close()


@pytest.fixture
def whole(site):
    return table(site.folder / "plain/estimates.csv")


def table(path):
    return pd.read_csv(path, parse_dates=["time"], float_precision="round_trip")


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
def test_chosen_channels_and_a_day_in_the_sites_zone(site, whole, tmp_path, suffix):
    export(
        tmp_path,
        site.folder / "data",
        match=["dam/crest"],
        start="2023-11-16",
        end="2023-11-16",
        format_=suffix,
    )
    wanted = whole[
        whole["time"].between("2023-11-15T23:00Z", "2023-11-16T22:59Z") & (whole["channel"] == "dam/crest")
    ]
    path = tmp_path / f"estimates.{suffix}"
    if suffix == "parquet":
        got = pytest.importorskip("duckdb").execute("SELECT * FROM read_parquet(?)", [str(path)]).df()
    else:
        got = table(path) if suffix == "csv" else pd.read_excel(path).rename(columns={"time (UTC)": "time"})
    assert list(got.columns) == [*whole.columns, "unit"]
    assert (len(got), set(got["unit"]), set(got["channel"])) == (144, {"mm"}, {"dam/crest"})
    assert list(pd.to_datetime(got["time"], utc=True).dt.round("ms")) == list(wanted["time"])
    assert list(got["estimate"]) == pytest.approx(
        list(wanted["estimate"]), rel=1e-15 * (suffix == "xlsx"), abs=0
    )
    events = [json.loads(line) for line in (tmp_path / "events.jsonl").read_text().splitlines()]
    assert [(e["channel"], e["onset"]) for e in events if e["kind"] == "jump"] == [("dam/crest", at(150))]


@pytest.mark.parametrize("cells", [200, 10**6])
def test_a_wide_table_is_the_long_one_turned(site, whole, tmp_path, monkeypatch, cells):
    monkeypatch.setattr(extracts, "_CELLS_AT_ONCE", cells)
    export(tmp_path, site.folder / "data", match=["dam/+"], wide=True, quantity="rate", raw=True)
    for name, field, unit in (("estimates", "rate", "mm/day"), ("readings", "value", "")):
        got = table(tmp_path / f"{name}.csv").set_index("time")
        wanted = whole.pivot(index="time", columns="channel", values=field)[["dam/crest", "dam/toe"]]
        assert list(got.columns) == [f"{name} ({unit})" if unit else name for name in wanted.columns]
        assert list(got.index) == list(wanted.index)
        np.testing.assert_array_equal(got, wanted)


@pytest.mark.parametrize("wide", [False, True])
def test_text_stays_text_and_reads_back(site, tmp_path, wide):
    for suffix in ("csv", "xlsx"):
        export(tmp_path, site.folder / "data", match=[TRAP], wide=wide, format_=suffix, raw=True)
        assert read(tmp_path / f"readings.{suffix}").names == [TRAP]
    cell = openpyxl.load_workbook(tmp_path / "estimates.xlsx").active["B1" if wide else "B2"]
    assert (cell.value, cell.data_type) == (TRAP, "s")
    with (tmp_path / "estimates.csv").open() as file:
        assert list(csv.reader(file))[0 if wide else 1][1] == f"'{TRAP}"


def test_what_a_sheet_cannot_hold_runs_on_in_the_next(site, tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "SHEET_ROWS", 201)
    export(tmp_path, site.folder / "data", match=["dam/toe"], format_="xlsx")
    book = openpyxl.load_workbook(tmp_path / "estimates.xlsx")
    assert [(s.title, s.max_row) for s in book] == [
        ("estimates", 201),
        ("estimates 2", 201),
        ("estimates 3", 51),
    ]
    assert book.active["A2"].value == datetime.fromisoformat(at(0)[:-1])


@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
def test_a_period_without_readings_gives_the_header(site, tmp_path, suffix, wide):
    export(tmp_path, site.folder / "data", end="2001-01-01", wide=wide, format_=suffix)
    assert sorted(path.name for path in tmp_path.iterdir()) == [f"estimates.{suffix}", "events.jsonl"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"match": ["dam"]}, "no channel matches 'dam'"),
        ({"match": ["dam#"]}, "no MQTT filter"),
        ({"start": "soon"}, "is no time"),
        ({"start": "2024-01-02", "end": "2024-01-01"}, "is before"),
        ({"format_": "xls"}, "choose from csv"),
        ({"wide": True, "quantity": "speed"}, "choose from value"),
        ({"quantity": "rate"}, "goes with --wide"),
    ],
)
def test_mistakes(site, tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        export(tmp_path, site.folder / "data", **options)


def test_the_manual_reads_an_export(site, tmp_path, monkeypatch):
    export(tmp_path / "out", site.folder / "data", format_="parquet")
    export(tmp_path / "out", site.folder / "data", wide=True)
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(
        re.search(r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/files.md").read_text(), re.S)[1],
        names,
    )
    assert len(names["weekly"]) == 1
    assert {row[0] for row in names["fastest"].fetchall()} == {"dam/crest", "dam/toe", TRAP}


@contextmanager
def without_the_right_to_write(folder):
    for path in (*folder.iterdir(), folder):
        path.chmod(0o555)
    is_root = os.geteuid() == 0
    if is_root:
        os.seteuid(65534)
    try:
        yield
    finally:
        if is_root:
            os.seteuid(0)
        folder.chmod(0o755)


@pytest.mark.parametrize("left", [[], ["-wal"], ["-wal", "-shm"]], ids=["stopped", "log alone", "killed"])
def test_a_store_on_a_read_only_mount(open_bench, left):
    bench = open_bench()
    bench.send(series("a", noise(20)))
    if not left:
        bench.close()
    with tempfile.TemporaryDirectory() as mount:
        for suffix in ("", *left):
            shutil.copy(bench.folder / f"data/stillmark.sqlite{suffix}", mount)
        with without_the_right_to_write(Path(mount)), Store.reading(Path(mount)) as store:
            assert len(store.readings.read(store.channels.ids["a"])) == 20
        assert len(list(Path(mount).iterdir())) == 1 + len(left)


def test_an_export_during_a_rebuild_lets_the_daemon_empty_its_log(open_bench):
    bench = open_bench()
    bench.send(series("a", noise(50)))
    with bench.store.transaction():
        note_progress(bench.store, behind=True)
    with stored_results(bench.folder / "data") as results:
        bench.send(series("a", noise(50), first=50))
        bench.store.db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        assert (bench.folder / "data/stillmark.sqlite-wal").stat().st_size == 0
        assert len(results.store.estimates.read(0)) == 50
