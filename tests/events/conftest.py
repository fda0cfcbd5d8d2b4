import pytest


@pytest.fixture
def file(tmp_path, monkeypatch):
    """Writes a file in the working folder, which is an empty one."""
    monkeypatch.chdir(tmp_path)

    def write(content, name="events.csv"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    return write


@pytest.fixture
def small_chunks(monkeypatch):
    """So that a small file is many blocks."""
    monkeypatch.setattr("tide.events.formats.opening.HEAD", 256)
    monkeypatch.setattr("tide.events.formats.opening.CHUNK", 300)
