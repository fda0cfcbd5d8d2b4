import pytest

from tests.serve.sites import Site, hours


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """Ten hours under one decay. No test changes it."""
    return Site.at(tmp_path_factory.mktemp("site"), hours(0, 10), options={"pagerank.damping": 0.6})


@pytest.fixture(scope="session")
def client(site):
    with site.client() as client:
        yield client
