import os

import pytest

from tests.bridge.archive import Archive
from tests.bridge.hospital import KEY, Site
from tests.bridge.relay import relaying
from tests.service.servers import serving


@pytest.fixture(autouse=True)
def _no_inherited_settings(monkeypatch):
    for name in list(os.environ):
        if name.startswith("DEGLARE_") and name != "DEGLARE_CACHE_DIR":
            monkeypatch.delenv(name)


@pytest.fixture
def archive(tmp_path):
    archive = Archive(tmp_path)
    with archive.http:
        archive.start()
        yield archive
        archive.kill()


@pytest.fixture(scope="session")
def service():
    with serving(api_keys=KEY) as server:
        yield server


@pytest.fixture
def site(archive, service, tmp_path):
    with relaying(archive.url) as to_orthanc, relaying(service.url) as to_service:
        yield Site(archive, to_orthanc, to_service, tmp_path / "state" / "bridge.sqlite")
