from typer.testing import CliRunner

from stillmark.cli.main import app
from stillmark.errors import InputError
from tests.formats.helpers import EXAMPLE_CONFIG, PAYLOADS


def check(*arguments, **options):
    return CliRunner().invoke(
        app, ["check", "--config", str(EXAMPLE_CONFIG), *map(str, arguments)], **options
    )


def test_the_summary_shows_no_secret():
    result = check(env={"STILLMARK_MQTT__URL": "mqtts://user:hunter2@broker.example:8883"})
    assert (result.exit_code, "hunter2" in result.output) == (0, False)
    assert "broker.example:8883" in result.output


def test_a_message_shows_its_readings_and_rejects():
    lines = check(
        "--topic", "cs/v1/data/x", "--payload", PAYLOADS / "campbell_csijson.json"
    ).output.splitlines()
    assert lines[0] == "2026-03-14T06:00:00Z  LeftAbutment/Geo10/Crack(1)  1.204 mm"
    assert [line.split()[-1] for line in lines[3:]] == ["digits", "[not_a_number]", "[sentinel]"]


def test_a_calibrated_reading_from_standard_input():
    result = check(
        "--topic", "sensors/dam/crack/c1", "--payload", "-", input='{"time": "2026-01-01", "value": 1.5}'
    )
    assert result.output.endswith("10.02 mm  (raw 1.5)\n")


def test_a_message_without_readings_says_why():
    result = check("--topic", "elsewhere", "--payload", PAYLOADS / "bare_number.txt")
    assert isinstance(result.exception, InputError)
    assert "matches no source; the sources are sensors/#" in result.output


def test_the_summary_reads_each_limit_back_with_its_side_and_local_date(tmp_path):
    (tmp_path / "site.toml").write_text('timezone = "Asia/Tokyo"\ninstruments = "site.csv"')
    (tmp_path / "site.csv").write_text(
        "channel,quantity,over,warning,since\na,rate,6h,2,2027-03-01\nb,,,5,\n"
    )
    output = CliRunner().invoke(app, ["check", "--config", str(tmp_path / "site.toml")]).output
    assert "rate over 6 h of a, warning below -2 or above 2, since 2027-03-01\n" in output
    assert "estimate of b, warning above 5\n" in output
