"""The manual's links lead somewhere, its settings load, and its commands and names exist."""

import re
import tomllib
from pathlib import Path

import pytest
from typer.main import get_command

from stillmark.cli.main import app
from stillmark.config.settings import Settings
from stillmark.flags import Flag
from stillmark.readings import Reason
from stillmark.service.http import api
from tests.docs import settings_reference

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@every_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        assert not anchor or anchor in anchors(path), f"{target}#{anchor}"


@every_page
def test_settings_load(page):
    for block in re.findall(r"```toml\n(.*?)```", page.read_text(), re.DOTALL):
        assert Settings.model_validate(tomllib.loads(block)).model_fields_set


@every_page
def test_commands_and_their_options_exist(page):
    commands = get_command(app).commands
    for name, rest in re.findall(
        r"(?:^ *|`|uv run )stillmark ([a-z]+)([^`\n|#]*)", page.read_text(), re.MULTILINE
    ):
        known = {
            option
            for parameter in commands[name].params
            for option in (*parameter.opts, *parameter.secondary_opts)
        }
        assert set(re.findall(r"--[a-z-]+", rest)) <= {*known, "--help"}, name


def test_the_settings_reference_is_current():
    assert settings_reference.PAGE.read_text() == settings_reference.page(), settings_reference.__doc__


def test_every_page_route_flag_and_reason_is_listed():
    readme, interfaces, operations = (
        ROOT.joinpath(name).read_text() for name in ("README.md", "docs/interfaces.md", "docs/operations.md")
    )
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []
    assert [route.path for route in api.routes if f"{route.path}`" not in interfaces] == []
    assert [flag.name for flag in Flag if f"`{flag.name.lower()}`" not in interfaces] == []
    assert [reason for reason in Reason if f"`{reason}`" not in operations] == []


@pytest.mark.parametrize("broker", ["embedded"], indirect=True)
def test_every_metric_is_listed(daemon):
    served = re.findall(r"# TYPE stillmark_(\w+)", daemon.start().request("GET", "/metrics")[1].decode())
    listed = re.findall(
        r"`(\w+)`", " ".join(re.findall(r"^\|[^|]*", (ROOT / "docs/metrics.md").read_text(), re.MULTILINE))
    )
    assert set(listed) - {"broker_dropped_total"} == set(served) - {"broker_dropped_total"}
