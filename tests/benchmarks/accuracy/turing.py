"""The Turing Change Point Dataset, scored by its own F1 (Van den Burg and Williams 2020, arXiv:2003.06222).

Its annotators marked changes of any kind, so the onsets of jumps, rate changes and noise changes all count.
"""

import csv
import json

import numpy as np

from stillmark import Tracker

MARGIN = 5
METHODS = ("binseg", "bocpd", "pelt", "zero")


def matched(marks, onsets):
    """How many marks have an onset of their own within the margin."""
    free = sorted(onsets)
    for mark in sorted(marks):
        if free and abs((nearest := min(free, key=lambda onset: abs(onset - mark))) - mark) <= MARGIN:
            free.remove(nearest)
    return len(onsets) - len(free)


def f1(annotations, onsets):
    """Precision is against all annotators together, and recall the mean over each. The start always counts."""
    marks, onsets = [{0, *points} for points in annotations.values()], {0, *onsets}
    precision = matched(set().union(*marks), onsets) / len(onsets)
    recall = np.mean([matched(points, onsets) / len(points) for points in marks])
    return 2 * precision * recall / (precision + recall)


def report(folder):
    annotations, scores = json.loads((folder / "annotations.json").read_text()), []
    print(f"| Series | Stillmark | {' | '.join(METHODS)} |\n|---|{'---:|' * 5}")
    for row in csv.DictReader((folder / "published_default_f1.csv").read_text().splitlines()):
        if all(row.values()):
            name = row["dataset"]
            values = json.loads((folder / f"{name}.json").read_text())["series"][0]["raw"]
            events = Tracker().update_many(np.arange(len(values)), values).events
            onsets = [
                int(e.onset.timestamp()) for e in events if e.kind in ("jump", "rate_change", "noise_change")
            ]
            assert abs(f1(annotations[name], []) - float(row["zero"])) < 1e-3, "not the published measure"
            scores.append([f1(annotations[name], onsets), *(float(row[method]) for method in METHODS)])
            print(f"| {name} | {' | '.join(f'{score:.2f}' for score in scores[-1])} |")
    print(f"| **Mean** | {' | '.join(f'**{score:.2f}**' for score in np.mean(scores, axis=0))} |")
