"""Where the page's files are. Plotly's script comes from its own package, so nothing is fetched."""

import re
from importlib.metadata import distribution
from pathlib import Path

STATIC = Path(__file__).parent / "static"


def plotly_script() -> Path:
    return Path(str(distribution("plotly").locate_file("plotly/package_data/plotly.min.js")))


def static_text(name: str) -> str:
    return (STATIC / name).read_text(encoding="utf-8")


def sheet_style() -> str:
    """With the light scheme's colours written out, since drawing programs do not know CSS variables."""
    colours = dict(reversed(re.findall(r"(--\w+): (.+);", static_text("base.css"))))
    return re.sub(r"var\((--\w+)\)", lambda used: colours[used[1]], static_text("sheet.css"))
