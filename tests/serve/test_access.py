"""The rule for addresses and the guard, with no socket. `test_server` has them on a running server."""

import pytest

import tide
from tests.commands import tide_command
from tide.serve.access import Access, read_token

TOKEN = "made-up-token-0123456789"


@pytest.fixture(autouse=True)
def no_server(monkeypatch):
    """Gives what the command would have served with. No test here can open a socket."""
    started = []
    monkeypatch.delenv("TIDE_TOKEN", raising=False)
    monkeypatch.setattr("tide.serve.server.run_server", lambda state, out, access, port: started.append(access))
    return started


@pytest.mark.parametrize("address", ["0.0.0.0", "::", "", "192.0.2.1", "tide.example"])
def test_any_other_address_needs_a_token(address, no_server, monkeypatch):
    finished = tide_command("serve", "--state", "state", "--host", address)
    assert (finished.status, no_server) == (2, [])
    assert "needs a token" in finished.err
    monkeypatch.setenv("TIDE_TOKEN", TOKEN)
    assert tide_command("serve", "--state", "state", "--host", address).status == 0
    assert no_server == [Access(address, token=TOKEN)]


def test_the_default_is_the_loopback(no_server):
    tide_command("serve", "--state", "state")
    assert [access.address for access in no_server] == ["127.0.0.1"]


@pytest.mark.parametrize("token", ["", "hunter2", "two words, and long enough", "ü" * 20])
def test_a_weak_token_is_refused(token):
    with pytest.raises(tide.InputError, match="16 to 1,024 ASCII"):
        Access(token=token)


def test_the_token_is_read_from_a_file_and_never_shown(tmp_path):
    (tmp_path / "token").write_bytes(b"\xef\xbb\xbf" + TOKEN.encode() + b"\r\n")
    assert read_token(tmp_path / "token") == TOKEN
    assert TOKEN not in repr(Access(token=TOKEN))
    for mistake in (["--token-file", TOKEN], ["--token", TOKEN], [f"--token={TOKEN}"]):
        finished = tide_command("serve", "--state", "state", *mistake)
        assert finished.status == 2
        assert TOKEN not in finished.out + finished.err


def test_the_guard_of_another_address_checks_both_the_host_and_the_token(site):
    client, signed = site.client(Access("0.0.0.0", ["Tide.example"], TOKEN)), {"authorization": f"Bearer {TOKEN}"}
    statuses = {"tide.example:8000": 200, "localhost": 200, "0.0.0.0": 400, "tide.example.other.example": 400, "": 400}
    assert {host: client.get("/", headers=signed | {"host": host}).status_code for host in statuses} == statuses
    assert client.get("/", headers={"host": "tide.example"}).status_code == 401
