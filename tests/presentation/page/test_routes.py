"""The routes that serve the page."""

import json

import pytest


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("/page/chart?channel=dam/joint2", 404, "did you mean 'dam/joint'"),
        ("/page/csv?channel=nothing", 404, "no channel"),
        ("/page/chart?channel=slope&from=2024-02-01&to=2024-01-01", 400, "before the start"),
        ("/page/chart?channel=slope&buckets=99999999", 400, "buckets"),
        ("/page/site?limit=100000", 400, "limit"),
        ("/page/comparison?show=slope&against=slope", 400, "add a channel"),
        ("/page/profiles?line=none", 404, "no string or track"),
        ("/page/plan/image", 404, "image_file"),
        ("/page/channel", 400, "channel"),
    ],
)
def test_bad_requests_name_their_cause(served, path, status, words):
    found, body = served.request("GET", path)
    assert found == status
    assert words in json.loads(body)["error"]


@pytest.mark.parametrize(
    ("query", "count"),
    [("absent", 0), ("slope&last=86400", 25), ("slope&from=2030-01-01", 0), ("slope&to=1999-01-01", 0)],
)
def test_spans_of_a_chart(served, query, count):
    assert json.loads(served.request("GET", f"/page/chart?channel={query}")[1])[0]["count"] == count
