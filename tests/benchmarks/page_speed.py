"""How long the page keeps a person waiting, in headless Chromium: python -m tests.benchmarks.page_speed [CHANNELS]

The peer is the same Plotly in the same browser, given every reading, as a notebook or a dashboard gives them.
"""

import json
import re
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np

from stillmark.pipeline.results import stored_results
from stillmark.presentation.report.writer import Cover, write_report
from stillmark.service.clock import wall_clock
from stillmark.times import DAY
from tests.presentation.rig import HOUR, START, chromium, fill
from tests.service.rig import Daemon, Embedded, Peer

CHANNELS = int(sys.argv[1]) if sys.argv[1:] else 10_000
DECADE, REPORTED, RUNS = 525_960, 300, 3
PRISMS = (CHANNELS - REPORTED) // 2
ONE_HOUR = "from=2020-06-01T12:00Z&to=2020-06-01T13:00Z"
TIMED = """async ([act, done]) => {
    const painted = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    const began = performance.now();
    await act();
    while (!done()) await new Promise((resolve) => setTimeout(resolve, 2));
    await painted();
    return (performance.now() - began) / 1000;
}"""


def timed(page, act, done="true"):
    """Seconds from an act to the painted result. Both are JavaScript."""
    return page.evaluate(f"() => ({TIMED})([() => {act}, () => {done}])")


def says(element, words):
    return f"document.getElementById('{element}')?.textContent.includes('{words}')"


def go(page, address, done):
    return timed(page, f"(location.hash = '{address}')", done)


def settings():
    """Every prism has a position and a limit, and about one channel in twenty is past its limit."""
    placed = [(f"site/{i:05}/+", i % 100, i // 100) for i in range(PRISMS)]
    placed += [(f"dam/{i:03}", i % 30 * 3, -10 - i // 30 * 3) for i in range(REPORTED)]
    entries = (f'[[channels]]\nmatch = "{name}"\neast = {x}\nnorth = {y}\n' for name, x, y in placed)
    rules = (
        f'[[alarms]]\nname = "move"\nmatch = "{match}"\nquantity = "displacement"\nwatch = 7\ncritical = 12\n'
        for match in ("site/#", "dam/#")
    )
    string = '[[strings]]\nname = "dam/I1"\nsegments = "ipi/{01..20}"\nreads = "mm/m"\nlength = 1\n'
    return "".join(['timezone = "Europe/Zurich"\n[[channels]]\nunit = "mm"\n', *entries, *rules, string])


def build(folder, config):
    rng = np.random.default_rng(1)
    decade = rng.normal(0, 1, DECADE) + 10 * (np.arange(DECADE) > DECADE // 2)
    decade[rng.integers(0, DECADE, 500)] += 25
    fill(folder, {"decade": decade}, config, interval=HOUR // 6, start=START - 3653 * DAY)
    prisms = (f"site/{i:05}/{axis}" for i in range(PRISMS) for axis in ("east", "north"))
    records = {name: rng.normal(0, 0.2, 40) + np.linspace(0, rng.normal(0, 3.5), 40) for name in prisms}
    fill(folder, records, config, start=wall_clock() - 39 * HOUR)
    records = {f"dam/{i:03}": rng.normal(0, 1, 1100).cumsum() / 9 for i in range(REPORTED)}
    records |= {f"ipi/{i:02}": rng.normal(0, 0.01, 1100).cumsum() for i in range(1, 21)}
    for i in range(0, REPORTED, 7):
        records[f"dam/{i:03}"][i : i + 72] = np.nan
    fill(folder, records, config, start=wall_clock() - 1099 * HOUR)
    return decade


def chart_rows(page):
    everything = says("shown", f"{DECADE:,} readings")
    runs = []
    for _ in range(RUNS):
        go(page, "channel=site/00000/east", says("shown", "40 readings"))
        opened = go(page, "channel=decade", everything)
        zoom_in = go(page, f"channel=decade&{ONE_HOUR}", says("shown", "7 readings"))
        runs.append((opened, zoom_in, go(page, "channel=decade", everything)))
    return map(median, zip(*runs, strict=True))


def view_rows(page):
    """Each act follows the one before. What a view last showed is wiped first, so that its return is timed."""
    dozen = "&".join(f"show=dam/{i:03}" for i in range(1, 14) if i != 7)
    acts = {
        "Show the site view": ("", "total", "the worst first"),
        "Turn its page": ("offset=50", "channels", "51–100"),
        "Filter it by level": ("level=watch", "total", "the worst first"),
        "Search it": ("search=site+00077", "total", "2 channels"),
        "Draw the plan of them all": ("view=plan", "placed", "placed"),
        "Draw a string's profiles": ("view=profiles", "profile-choices", "Dates"),
        "Draw twelve channels on one chart": (f"view=comparison&{dozen}", "shown", "13,200 readings"),
        "Draw one against another": ("view=comparison&show=dam/001&against=dam/002", "shown", "1,100 pairs"),
        "Show the rejects of 100 stations": ("view=stations", "rejects", "of 100"),
    }

    def run(address, element, words):
        page.evaluate("id => document.getElementById(id)?.replaceChildren()", element)
        return go(page, address, says(element, words))

    runs = [[run(*act) for act in acts.values()] for _ in range(RUNS)]
    return [(task, median(times), None) for task, times in zip(acts, zip(*runs, strict=True), strict=True)]


def peer_rows(page, values):
    """It draws two curves to our seven, and its JSON is in the browser already."""
    times = (START // 1000 + 600_000 * np.arange(DECADE)).tolist()
    page.evaluate("text => { window.text = text }", json.dumps([times, values.tolist()]))
    page.evaluate("() => { document.body.innerHTML = '<div id=p></div>' }")
    curves = "[{x, y, mode: 'lines'}, {x, y, mode: 'lines'}]"
    draw = f"{{ [window.x, window.y] = JSON.parse(text); Plotly.newPlot('p', {curves}, {{xaxis: {{type: 'date'}}}}) }}"

    def zoom(first, last):
        return timed(page, f"Plotly.relayout('p', {{'xaxis.range': [x[{first}], x[{last}]]}})")

    runs = [(timed(page, draw), zoom(300_000, 300_006), zoom(0, DECADE - 1)) for _ in range(RUNS)]
    return map(median, zip(*runs, strict=True))


def report_rows(page, folder, path):
    rows = []
    for annex in (True, False):
        began = perf_counter()
        with stored_results(folder) as results:
            write_report(results, path, match="dam/#", cover=Cover(annex=annex))
        written, size = perf_counter(), f"{path.stat().st_size / 1e6:.0f} MB"
        page.goto(path.as_uri())
        page.wait_for_selector("figure.drawn")
        opened = perf_counter()
        if not annex:
            pages = len(re.findall(rb"/Type\s*/Page\b", page.pdf(format="A4")))
            size += f", {pages} pages"
        task = "Write it with its annex" if annex else f"Write a report of {REPORTED} channels and a string"
        rows[:0] = (
            (f"{task} ({size})", written - began, None),
            ("Open it, up to the first plot", opened - written, None),
        )
    return rows


def main():
    with TemporaryDirectory() as scratch, Embedded() as broker, chromium() as browser:
        daemon = Daemon(scratch, broker.url, config := settings())
        decade = build(daemon.data, config)
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        with daemon.start(), Peer(broker.port, "none") as stations:
            for i in range(100):
                stations.publish(f"sensors/broken/{i}", "{", wait=False)
            daemon.wait_for_rest(rejects=100)
            channels = daemon.get("status")["channels"]
            page.goto(f"http://127.0.0.1:{daemon.port}/#channel=site/00000/east")
            opening, zoom_in, zoom_out = chart_rows(page)
            views = view_rows(page)
            page.goto(f"http://127.0.0.1:{daemon.port}/healthz")
            page.add_script_tag(url="/static/plotly.js")
            peer_opening, peer_in, peer_out = peer_rows(page, decade)
        reports = report_rows(page, daemon.data, Path(scratch) / "report.html")
    print(f"With {channels:,} channels:\n")
    print("| Task | Stillmark | Plotly with every reading | Ratio |\n|---|---|---|---|")
    for task, ours, peer in (
        (f"Open ten years of ten-minute readings ({DECADE:,})", opening, peer_opening),
        ("Zoom in to an hour", zoom_in, peer_in),
        ("Zoom out to ten years", zoom_out, peer_out),
        *views,
        *reports,
    ):
        print(f"| {task} | {ours:.2f} s |", f"{peer:.2f} s | {peer / ours:.1f} |" if peer else "| |")


if __name__ == "__main__":
    main()
