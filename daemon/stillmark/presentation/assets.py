"""Where the page's files are. Plotly's script comes from its own package, so nothing is fetched."""

from importlib.metadata import distribution
from pathlib import Path

STATIC = Path(__file__).parent / "static"


def plotly_script() -> Path:
    return Path(str(distribution("plotly").locate_file("plotly/package_data/plotly.min.js")))
