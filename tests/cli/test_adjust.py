import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
from typer.testing import CliRunner

from stillmark.cli.main import app
from stillmark.config.settings import load_settings
from stillmark.errors import InputError
from stillmark.pipeline.graph.plan import Plan
from tests.survey.simulation import SITE, grid, site

CONFIG = Path(__file__).parents[2] / "config"


def adjust(*arguments):
    return CliRunner().invoke(app, ["adjust", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture
def epochs(tmp_path):
    later = site(2, {"R2": (0.012, -0.009, 0), "P2": (0, 0, -0.006)})
    wrong = later.true_value("s-distance", "S1", "R4") + 0.02
    later.lines.append(
        f'<obs from="S1"><s-distance to="R4" val="{wrong}" stdev="1"/><distance to="P9" val="5" stdev="1"/></obs>'
    )
    for name, survey in (("first", site(1)), ("second", later)):
        (tmp_path / f"{name}.gkf").write_text(survey.xml())
    return tmp_path / "first.gkf", tmp_path / "second.gkf"


def test_the_examples():
    record = json.loads(adjust(CONFIG / "network.gkf", "--json").stdout)
    assert [record["points"]["P2"][axis] for axis in "xyz"] == pytest.approx(SITE["P2"], abs=0.003)
    assert (record["redundancy"], record["global_test"]["passed"], record["blunders"]) == (8, True, [])
    assert Plan(load_settings(CONFIG / "network.toml")).maker["wall/P2/z"] == "#network wall"


def test_the_report_leads_with_what_is_wrong(epochs):
    findings = adjust(epochs[1]).stdout.partition("Points (m")[0]
    assert "Blunder: the slope distance from S1 to R4 (line 65) reads" in findings
    assert "Moved: fixed point R2" in findings
    assert "point P9 is not declared" in findings


def test_json_names_the_same_and_least_squares_keeps_everything(epochs):
    done = adjust(epochs[1], "--json")
    record = json.loads(done.stdout)
    (blunder,) = record["blunders"]
    assert (blunder["from"], blunder["to"], blunder["kind"], blunder["weight"]) == (
        "S1",
        "R4",
        "slope_distance",
        0,
    )
    assert blunder["residual"] == pytest.approx(-0.02, abs=0.002)
    assert record["moved"][0]["dx"] == pytest.approx(0.012, abs=0.003)
    assert "P9" in done.stderr
    classical = json.loads(adjust(epochs[1], "--json", "--method", "least-squares").stdout)
    assert (classical["blunders"], classical["moved"], classical["global_test"]["passed"]) == ([], [], False)


def test_two_epochs(epochs, tmp_path):
    record = json.loads(adjust(*epochs, "--json").stdout)
    assert (record["references"]["moved"], record["not_compared"]) == (["R2"], ["P9"])
    assert record["displacements"]["P2"]["dz"] == pytest.approx(-0.006, abs=0.002)
    assert record["displacements"]["P2"]["significant"]
    assert (
        "Held still: R1, R3, R4\n"
        in adjust(*epochs, "--reference", "R1,R3,R4", "--plot", tmp_path / "a.html").stdout
    )
    assert "P2 (dx" in (tmp_path / "a.html").read_text()


def test_bounds_give_limits(epochs):
    limits = json.loads(adjust(epochs[0], "--bound", "0.1", "--json").stdout)["points"]
    assert limits["P1"]["limits"]["x"][0] < SITE["P1"][0] < limits["P1"]["limits"]["x"][1]


@pytest.mark.parametrize("kinds", [("direction", "distance"), ("dh",)], ids=["map", "schematic"])
def test_names_stay_text_in_the_drawing(tmp_path, kinds):
    xml = grid(2, 3, kinds, given="", role={"fix": "xyz"}).xml().replace('"0.1"', '"&lt;b&gt; &amp; co"')
    (tmp_path / "net.xml").write_text(xml)
    adjust(tmp_path / "net.xml", "--plot", tmp_path / "net.svg")
    texts = {text.text for text in ElementTree.parse(tmp_path / "net.svg").findall("{*}text")}
    assert {"<b> & co", "1.1", "0.0"} <= texts


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--plot", "net.png"], "must end in .svg or .html"),
        (["--plot", "no/such/folder.svg"], "cannot write"),
        (["--bound", "-1"], "above zero"),
        (["--bound", "0.1"], "needs given coordinates"),
        (["--reference", "R1"], "needs two epochs"),
        (["absent.gkf"], "cannot read absent.gkf"),
    ],
)
def test_bad_usage(options, message):
    with pytest.raises(InputError, match=message):
        adjust(CONFIG / "network.gkf", *options)
