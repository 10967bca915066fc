"""How long the page keeps a person waiting, in headless Chromium: python -m tests.benchmarks.page_speed

The peer is the same Plotly in the same browser, given every reading, as a notebook or a dashboard gives them.
"""

import json
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np

from stillmark.pipeline.results import stored_results
from stillmark.presentation.report.writer import write_report
from stillmark.times import DAY
from tests.presentation.rig import HOUR, START, chromium, fill
from tests.service.rig import Daemon, Embedded

DECADE, CHANNELS, REPORTED, RUNS = 525_960, 10_000, 300, 3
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


def build(folder):
    rng = np.random.default_rng(1)
    decade = rng.normal(0, 1, DECADE) + 10 * (np.arange(DECADE) > DECADE // 2)
    decade[rng.integers(0, DECADE, 500)] += 25
    fill(folder, {"decade": decade}, interval=HOUR // 6, start=START - 3653 * DAY)
    fill(folder, {f"site/{i:05}": rng.normal(0, 1, 40) for i in range(CHANNELS - REPORTED - 1)})
    fill(folder, {f"dam/{i:03}": rng.normal(0, 1, 1100).cumsum() / 9 for i in range(REPORTED)})
    return decade


def page_rows(page):
    everything, listed = says("shown", f"{DECADE:,} readings"), says("total", f"{CHANNELS:,} channels")
    runs = []
    for _ in range(RUNS):
        go(page, "channel=site/00000", says("shown", "40 readings"))
        opened = go(page, "channel=decade", everything)
        zoom_in = go(page, f"channel=decade&{ONE_HOUR}", says("shown", "7 readings"))
        runs.append((opened, zoom_in, go(page, "channel=decade", everything)))
    site = go(page, "", listed)
    typing = "Object.assign(search, {value: 'site 0777'}).dispatchEvent(new Event('input'))"
    return *map(median, zip(*runs, strict=True)), site, timed(page, typing, f"!{listed}")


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
    began = perf_counter()
    with stored_results(folder) as results:
        write_report(results, path, match="dam/#")
    written = perf_counter()
    page.goto(path.as_uri())
    page.wait_for_selector("figure.drawn")
    return written - began, perf_counter() - written, path.stat().st_size / 1e6


def main():
    with TemporaryDirectory() as scratch, Embedded() as broker, chromium() as browser:
        daemon = Daemon(scratch, broker.url)
        decade = build(daemon.data)
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        with daemon.start():
            page.goto(f"http://127.0.0.1:{daemon.port}/#channel=site/00000")
            opening, zoom_in, zoom_out, site, search = page_rows(page)
            page.goto(f"http://127.0.0.1:{daemon.port}/healthz")
            page.add_script_tag(url="/static/plotly.js")
            peer_opening, peer_in, peer_out = peer_rows(page, decade)
        write, opened, size = report_rows(page, daemon.data, Path(scratch) / "report.html")
    print("| Task | Stillmark | Plotly with every reading | Ratio |\n|---|---|---|---|")
    for task, ours, peer in (
        (f"Open ten years of ten-minute readings ({DECADE:,})", opening, peer_opening),
        ("Zoom in to an hour", zoom_in, peer_in),
        ("Zoom out to ten years", zoom_out, peer_out),
        (f"Show the site view of {CHANNELS:,} channels", site, None),
        ("Search them", search, None),
        (f"Write a report of {REPORTED} channels ({size:.0f} MB)", write, None),
        ("Open it, up to the first plot", opened, None),
    ):
        print(f"| {task} | {ours:.2f} s |", f"{peer:.2f} s | {peer / ours:.1f} |" if peer else "| |")


if __name__ == "__main__":
    main()
