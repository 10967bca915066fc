import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl
import pytest
from msgspec import msgpack

from stillmark.config.settings import load_settings
from stillmark.config.sources import Folder
from stillmark.formats.files import read_site_files
from stillmark.formats.folders import growing
from stillmark.formats.folders.watcher import PATIENCE, Folders
from stillmark.times import micros
from tests.formats.helpers import PAYLOADS, Result, at, read, saved
from tests.formats.tables.clean import CLEAN, ROWS, table

HEADER, *LINES = table().splitlines(keepends=True)


class Daemon:
    """Stores updates as the daemon does."""

    def __init__(self, *directories, **settings):
        self.folders, self.marks, self.memory = [Folder(directory=d, **settings) for d in directories], {}, {}
        self.batches, self.now = [], 0.0
        self.restart()

    def restart(self):
        self.watchers = Folders(
            self.folders, *msgpack.decode(msgpack.encode([self.marks, self.memory]))
        ).watchers

    def scan(self, seconds=5):
        self.now += seconds
        for update in (update for watcher in self.watchers for update in watcher.scan(self.now)):
            self.batches += update.batches
            self.marks = {path: mark for path, mark in (self.marks | update.marks).items() if mark}
            self.memory.update(update.memory)
        return Result(self.batches)


def append(path, text):
    with path.open("ab") as file:
        file.write(text if isinstance(text, bytes) else text.encode())


@pytest.mark.parametrize(
    "text",
    [
        table().encode(),
        ("\ufeffDam 3\n\n" + table(separator=";")).replace("\n", "\r\n").encode(),
        table().replace("\n", "\r").encode(),
        pl.DataFrame(ROWS, ["time", "gap", "level"], orient="row").write_ndjson().encode(),
        *((PAYLOADS / name).read_bytes() for name in ("campbell_toa5.dat", "rtklib_enu.pos")),
    ],
    ids=["plain", "windows", "CR", "json", "toa5", "rtklib"],
)
def test_a_file_written_in_any_pieces_gives_each_reading_once(tmp_path, monkeypatch, text):
    monkeypatch.setattr(growing, "CONTEXT", 2000 if b"%" in text else 400)
    rng, daemon, path, done = random.Random(1), Daemon(tmp_path, station="s"), tmp_path / "log.dat", 0
    while done < len(text):
        append(path, text[done : (done := done + rng.randint(1, 90))])
        if rng.random() < 0.3:
            daemon.restart()
        daemon.scan()
    whole, result = read(path, station="s"), daemon.scan()
    assert result.readings == whole.readings != []
    assert [r for r in result.rejects if r.time] == whole.rejects


def test_half_a_line_is_never_read_and_is_reported_at_last(tmp_path):
    daemon = Daemon(tmp_path)
    saved(tmp_path, table()[:-3], "log.csv")
    assert (len(daemon.scan().readings), daemon.scan().rejects) == (len(CLEAN) - 2, [])
    daemon.scan(PATIENCE)
    assert ["no line end" in reject.detail for reject in daemon.scan().rejects] == [True]
    append(tmp_path / "log.csv", table()[-3:])
    assert daemon.scan().readings == CLEAN


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize(
    "way", ["log.csv.1", "log_2024-03-12.csv", "emptied", "emptied, no header", "next day"]
)
def test_rotation_loses_and_repeats_nothing(tmp_path, way, restart):
    daemon, path = Daemon(tmp_path, match="*.csv"), saved(tmp_path, HEADER + "".join(LINES[:10]), "log.csv")
    daemon.scan()
    append(path, "".join(LINES[10:12]))
    if way.startswith("log"):
        path.rename(tmp_path / way)
    else:
        daemon.scan()
    path = tmp_path / "log_20240313.csv" if way == "next day" else path
    path.write_text(HEADER * (way != "emptied, no header") + "".join(LINES[12:25]))
    if restart:
        daemon.restart()
    daemon.scan()
    append(path, "".join(LINES[25:]))
    result = daemon.scan()
    assert (result.readings, result.rejects) == (CLEAN, [])


def test_a_new_line_costs_the_same_however_long_the_file(tmp_path, monkeypatch):
    start = datetime(2024, 1, 1, tzinfo=UTC)
    rows = [(start + timedelta(minutes=i), i, i / 4) for i in range(80_001)]
    daemon, path = Daemon(tmp_path), saved(tmp_path, table(rows=rows[:-1]))
    assert len(daemon.scan().readings) == 160_000
    sizes, reader, daemon.batches = [], growing._read, []
    monkeypatch.setattr(growing, "_read", lambda *a: sizes.append(len(data := reader(*a))) or data)
    append(path, f"{rows[-1][0]:%F %T},oops,7\n")
    daemon.restart()
    result = daemon.scan()
    assert (result.values, [reject.source for reject in result.rejects]) == ([7], [f"{path}, line 80002"])
    assert sum(sizes) < 3 * growing.CONTEXT < path.stat().st_size / 5
    sizes.clear()
    daemon.scan()
    assert sizes == []


def test_the_repeated_hour_comes_a_line_at_a_time(tmp_path):
    daemon, path = Daemon(tmp_path, timezone="Europe/Zurich"), saved(tmp_path, "time,x\n")
    moments = [datetime(2026, 10, 24, 23, tzinfo=UTC) + timedelta(minutes=30 * i) for i in range(8)]
    for index, moment in enumerate(moments):
        append(path, f"{moment.astimezone(ZoneInfo('Europe/Zurich')):%F %T},{index}\n")
        result = daemon.scan()
    assert result.readings == [("x", micros(moment), index) for index, moment in enumerate(moments)]


@pytest.mark.parametrize(
    "files",
    [
        {"a/north.csv": "gap"},
        {"a/north_2024-01.csv": "gap", "a/weather.csv": "air", "b/weir.csv": "flow"},
        {"a/north.csv": "gap,air", "a/south.csv": "gap,tilt", "a/weir.csv": "flow"},
        {"a/log.csv": "gap", "b/log.csv": "gap"},
    ],
    ids=["one", "unlike", "alike", "two folders"],
)
def test_channels_are_named_as_a_replay_names_them(tmp_path, files):
    (tmp_path / "b").mkdir()
    paths = [
        saved(tmp_path, f"time,{columns}\n2024-01-01{f',{i}.5' * len(columns.split(','))}\n", name)
        for i, (name, columns) in enumerate(files.items())
    ]
    assert Daemon(tmp_path / "a", tmp_path / "b").scan().readings == read(*paths).readings


@pytest.mark.parametrize("name", ["campbell_toa5.dat", "rtklib_enu.pos"])
def test_a_folder_continues_an_import_of_its_own_station(tmp_path, name):
    daemon = Daemon(tmp_path)
    imported = read(saved(tmp_path, (PAYLOADS / name).read_bytes(), name), memory=daemon.memory)
    daemon.restart()
    assert daemon.scan().readings == imported.readings


def test_a_folder_does_not_run_on_in_another_stations_import(tmp_path):
    daemon, original = Daemon(tmp_path), PAYLOADS / "campbell_toa5.dat"
    read(original, memory=daemon.memory)
    saved(tmp_path, original.read_text().replace("Toe", "Crest"))
    daemon.restart()
    assert daemon.scan().names == ["Crest/Hourly/Tilt(1,1)", "Crest/Hourly/Weir"]


def test_a_name_stays_with_its_station_through_new_columns_and_a_move(tmp_path):
    daemon = Daemon(tmp_path / "old")
    saved(tmp_path, "time,a\n2024-01-01,1\n", "old/north.csv")
    south = saved(tmp_path, "time,b,a\n2024-01-01,2,\n", "old/south.csv")
    daemon.scan()
    append(south, "2024-01-02,3,4\n")
    daemon.restart()
    wanted = {("a", 1), ("b", 2), ("b", 3), ("south/a", 4)}
    assert {(name, value) for name, _, value in daemon.scan().readings} == wanted
    daemon.folders = [Folder(directory=(tmp_path / "old").rename(tmp_path / "new"))]
    daemon.restart()
    assert {(name, value) for name, _, value in daemon.scan().readings} == wanted


def test_a_later_station_changes_no_name(tmp_path):
    daemon = Daemon(tmp_path, match="**/*.csv")
    saved(tmp_path, "time,x\n2024-01-01,1\n", "north/2024-01-01.csv")
    path = saved(tmp_path, "time,sensor,x\n2024-01-01,A,1\n")
    assert daemon.scan().names == ["A/x", "x"]
    saved(tmp_path, "time,x\n2024-01-02,1\n", "south/2024-01-02.csv")
    append(path, "2024-01-01,B,2\n")
    assert daemon.scan().names == ["A/x", "B/x", "south/x", "x"]


@pytest.mark.parametrize(
    ("text", "setting", "value"),
    [
        ("time,x\n13/01/2024,1\n", "date_order", "day-first"),
        ("date,time,x\n2024-01-01,10,1\n", "time_columns", {"date": 1, "hhmm": 2}),
        ("time,depth,x\n2024-01-01,0.5,1\n", "channel_columns", ["depth"]),
    ],
)
def test_what_a_new_file_could_not_tell_must_be_set(tmp_path, text, setting, value):
    path, daemon = saved(tmp_path, text), Daemon(tmp_path)
    daemon.scan()
    append(path, text.splitlines(keepends=True)[1])
    (reject,) = daemon.scan().rejects
    assert (setting in reject.detail, str(path) in reject.detail) == (True, True)
    assert Daemon(tmp_path, **{setting: value}).scan().values == [1, 1]


def test_a_file_without_lines_is_read_once_it_has_stopped_changing(tmp_path):
    daemon = Daemon(tmp_path)
    pl.DataFrame(ROWS, ["time", "gap", "level"], orient="row").write_parquet(tmp_path / "log.parquet")
    saved(tmp_path, table(), "upload.csv.part")
    assert (daemon.scan().readings, daemon.scan().readings) == ([], CLEAN)
    daemon.restart()
    daemon.scan()
    assert daemon.scan().readings == CLEAN


def test_a_folder_that_is_away_is_reported_once_and_keeps_its_place(tmp_path):
    daemon = Daemon(tmp_path / "share")
    saved(tmp_path, table(), "share/log.csv")
    daemon.scan()
    (tmp_path / "share").rename(tmp_path / "away")
    daemon.scan()
    assert len(daemon.scan().rejects) == 1
    (tmp_path / "away").rename(tmp_path / "share")
    assert daemon.scan().readings == CLEAN


def test_a_name_that_is_not_utf8(tmp_path):
    daemon = Daemon(tmp_path)
    saved(tmp_path, table(), "s\udcfcd.csv")
    daemon.scan()
    daemon.restart()
    assert len(daemon.scan().readings) == len(CLEAN)


def test_a_replay_reads_a_folders_files_with_that_folders_settings(tmp_path, caplog):
    config = """timezone = "Asia/Tokyo"
    folders = [{ directory = "a", station = "wall", timezone = "+01:00", date_order = "month-first" }]"""
    paths = [
        saved(tmp_path, "time,x\n01/02/2024 10:00,1\n", "a/log.csv"),
        saved(tmp_path, "time,x\n2024-01-02,2\n"),
    ]

    def replayed(**flags):
        settings = load_settings(saved(tmp_path, config, "site.toml"), **flags)
        return Result(list(read_site_files(paths, settings, {}, lambda _: None))).readings

    assert replayed(files__timezone="+03:00")[0] == ("wall/x", at("2024-01-02T07:00"), 1)
    assert caplog.messages == []
    assert replayed() == [("wall/x", at("2024-01-02T09:00"), 1), ("x", at("2024-01-02"), 2)]
    assert ["table.csv states no zone" in message for message in caplog.messages] == [True]
