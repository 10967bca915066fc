"""HTML files that need no network, with the page's charts in them: the report, and the plot of a fit."""

from base64 import b64encode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from msgspec import json

from stillmark.presentation.assets import plotly_script, static_text

_MODULES = ("dom.js", "clock.js", "panel.js", "panels.js", "chart.js")


def templates() -> Environment:
    """Each extends `document.html`."""
    pages = Environment(
        loader=PackageLoader("stillmark.presentation", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["as_script"] = _as_script
    pages.globals |= {
        "static": lambda name: Markup(static_text(name)),
        "plotly": lambda: Markup(plotly_script().read_text(encoding="utf-8")),
        "modules": _import_map,
    }
    return pages


def data_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{b64encode(content).decode()}"


def _as_script(content: object) -> Markup:
    """JSON that cannot end the script element which holds it."""
    return Markup(json.encode(content).decode().replace("<", "\\u003c"))


def _import_map() -> Markup:
    """The page's own modules, each as a data URL. Such a URL has no folder, so they import by bare names."""
    sources = {name: static_text(name).replace('from "./', 'from "').encode() for name in _MODULES}
    return _as_script(
        {"imports": {name: data_url("text/javascript", code) for name, code in sources.items()}}
    )
