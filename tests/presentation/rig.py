"""Stores with a history in them, and a headless browser."""

import re
import shutil
import tomllib
from contextlib import contextmanager
from html import unescape

import numpy as np

from stillmark.config.settings import Settings
from stillmark.pipeline.requests.importing import Import
from stillmark.readings import READING, Batch
from stillmark.service.clock import wall_clock
from stillmark.store.store import Store
from stillmark.times import DAY

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
START, HOUR = 19_723 * DAY, DAY // 24
"""2024-01-01."""


def fill(folder, records, config="", interval=HOUR, start=START):
    """`records` gives each channel's values, evenly spaced. NaN is a reading that never came."""
    parts = []
    for number, values in enumerate(records.values()):
        rows = np.zeros(len(values), READING)
        rows["channel"], rows["value"], rows["sigma"] = number, values, np.nan
        rows["time"] = start + interval * np.arange(len(values))
        parts.append(rows[~np.isnan(rows["value"])])
    with Store.writing(folder, durable=False) as store:
        run = Import(store, Settings(**tomllib.loads(config)), wall_clock())
        run.load([Batch(list(records), np.concatenate(parts))])
        run.catch_up(lambda readings: None)


def table(path, name):
    """Of a report: each row's cells, as text."""
    found = re.search(rf'<table id="{name}">.*?<tbody>(.*?)</tbody>', path.read_text(), re.DOTALL)
    rows = (re.split(r"<t[dh]\b[^>]*>", row)[1:] for row in (found[1] if found else "").split("<tr>")[1:])
    return [[_text(cell) for cell in row] for row in rows]


def by_channel(path, name, column):
    return {row[column]: row for row in table(path, name)}


def findings(path):
    return _text(re.search(r'<ul id="findings">(.*?)</ul>', path.read_text(), re.DOTALL)[1]).splitlines()


def _text(html):
    return unescape(re.sub("<[^>]*>", "", html)).strip()


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)


HOSTILE = """x/<img src=x onerror="window.owned=1"></script><b>&amp;%{x}'"""
CONFIG = """
timezone = "Europe/Zurich"
[[channels]]
match = "dam/+"
unit = "mm"
[[channels]]
match = "slope"
unit = "mm"
[[channels]]
match = "dam/crest"
covariates = ["dam/air"]
[[channels]]
match = "x/#"
unit = "<a href='//x'>u</a></script>"
east = 0
north = 0
[[channels]]
match = "absent"
[[channels]]
match = "dam/joint"
description = "Brèche, côté sud"
east = 10
north = 40
[[channels]]
match = "wall/P1/+"
unit = "m"
east = 60
north = 0
[[strings]]
name = "I1"
segments = "ipi/{1..3}"
reads = "mm/m"
length = 2
[[points]]
name = "wall/P1"
components = ["wall/P1/east", "wall/P1/north"]
[[alarms]]
name = "typo"
match = "wall/+/Z"
watch = 1
[[alarms]]
name = "movement"
match = "wall/P1/north"
quantity = "displacement"
warning = 0.012
critical = 0.015
[[alarms]]
name = "opening"
match = "dam/joint"
warning = 25
critical = 40
[[alarms]]
name = "<i>high"
match = "x/#"
watch = 5
"""


def site():
    """A thousand hours of each kind of channel that the charts have something to say about."""
    rng, hours = np.random.default_rng(7), np.arange(1000)
    joint = np.where(hours < 500, 20, 30) + rng.normal(0, 0.5, 1000)
    joint[200], joint[700:800] = 1e6, np.nan
    air = 10 * np.sin(hours / 30) + 3 * np.sin(hours / 7)
    return {
        "dam/joint": joint,
        "dam/air": air + rng.normal(0, 0.05, 1000),
        "dam/crest": 0.5 * air + rng.normal(0, 0.1, 1000),
        "slope": -10 * np.log(1 - hours / 1050) + rng.normal(0, 0.05, 1000),
        "wall/P1/east": 100 + rng.normal(0, 1e-4, 1000),
        "wall/P1/north": 25.039 - 0.0109 * hours / 999 + rng.normal(0, 1e-5, 1000),
        **{f"ipi/{i}": i * hours / 999 + rng.normal(0, 0.001, 1000) for i in (1, 2, 3)},
        HOSTILE: np.where(hours < 500, 0, 10) + rng.normal(0, 0.5, 1000),
    }
