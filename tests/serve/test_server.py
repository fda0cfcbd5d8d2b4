"""`tide serve` in a process of its own, on 127.0.0.1."""

import socket

import httpx
import pytest
import schemathesis
from hypothesis import given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from tests.serve.process import served
from tests.serve.sites import ODD

pytestmark = pytest.mark.services
TOKEN = "made-up-token-0123456789"
SIGNED = {"Authorization": f"Bearer {TOKEN}"}
ROUTES = "/ /top /scores /history /changes /explain /neighbors /path /feed /feed/page /report".split()  # noqa: SIM905
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]
# Made-up text is seldom an id or a time, so half of the cases have real ones in its place, and get past the 4xx.
_IDS, _KINDS = st.sampled_from(["user1", "user7", ODD]), st.lists(st.sampled_from(["reply", "mention"]), max_size=2)
_TIMES = st.sampled_from(["2026-01-01T03:00", "2026-01-01T10:00Z", "2025-12-31", "0", "1000-01-02", "9999-12-31T23:59"])
REAL = {
    **dict.fromkeys(["vertex", "source", "target", "shared_with"], _IDS),
    **dict.fromkeys(["kinds", "follows"], _KINDS),
    **dict.fromkeys(["at", "from", "to"], _TIMES),
    "model": st.just("decay 0.8"),
    "algorithm": st.sampled_from(["degree", "pagerank"]),
}


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return tmp_path_factory.mktemp("server") / "log"


@pytest.fixture(scope="module")
def http(site, log):
    with served(site.job.state, log, TIDE_TOKEN=TOKEN) as url, httpx.Client(base_url=url, trust_env=False) as http:
        http.timeout = 120
        yield http


@pytest.fixture(scope="module")
def schema(http):
    schema = schemathesis.openapi.from_dict(http.get("/openapi.json", headers=SIGNED).json())
    assert sorted(schema.raw_schema["paths"]) == sorted(ROUTES)
    return schema


@pytest.mark.parametrize("route", ROUTES)
def test_no_request_from_the_description_gets_a_server_error(http, schema, route):
    statuses, operation = set(), schema[route]["GET"]
    modes = schemathesis.GenerationMode if route not in ("/", "/report") else [schemathesis.GenerationMode.POSITIVE]

    @settings(max_examples=40, derandomize=True)
    @given(st.one_of(*(operation.as_strategy(mode) for mode in modes)), st.booleans(), st.data())
    def fuzz(case, real, data):
        if real and isinstance(case.query, dict):
            case.query = {name: data.draw(REAL[name]) if name in REAL else value for name, value in case.query.items()}
        response = case.call(base_url=str(http.base_url), headers=SIGNED, proxies={"no_proxy": "*"}, timeout=120)
        case.validate_response(response, checks=CHECKS)
        statuses.add(response.status_code)

    fuzz()
    assert 200 in statuses


def test_the_host_and_the_token_are_checked_and_nothing_is_logged(http, log):
    assert http.get("/top", headers=SIGNED | {"Host": "other.example"}).status_code == 400
    assert http.get("/top", headers=SIGNED | {"Host": "localhost:8000"}).status_code == 200
    for route in [*ROUTES, "/openapi.json"]:
        for wrong in ({}, {"Authorization": f"Bearer {TOKEN}0"}, {"Authorization": b"Bearer \xfc"}):
            response = http.get(route, headers=wrong, params={"token": TOKEN})
            assert (response.status_code, response.headers["www-authenticate"]) == (401, "Bearer")
    assert http.post("/top", headers=SIGNED).status_code == 405
    assert http.get("/feed?vertex=user1", headers=SIGNED).status_code == 200
    assert [word for word in (TOKEN, "user1", "Traceback") if word in log.read_text()] == []


def test_a_request_that_never_ends_is_cut_off(http):
    with socket.create_connection(("127.0.0.1", http.base_url.port), timeout=60) as connection:
        connection.sendall(b"GET / HTTP/1.1\r\nHost: ".ljust(65_537, b"x"))
        assert connection.recv(1000).startswith(b"HTTP/1.1 400")
