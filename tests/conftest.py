import gc
import os

import cv2
import httpx
import hypothesis
import pytest

from app.c_libraries import configure_c_libraries
from plate_locator import Locator
from tests.processes import ROOT, run_service
from tests.sites import open_site, run_postgresql
from tests.support import ADMIN_KEY, KEY, TWO_CARS, make_gate

configure_c_libraries()  # as the command line does
hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests of training need PyTorch or fonts, and those of the web UI drive a browser."""
    directories = ROOT / "tests/plate_locator/training", ROOT / "tests/app/web"
    for item in items:
        if any(map(item.path.is_relative_to, directories)):
            item.add_marker("slow")


def pytest_collection_finish():
    gc.freeze()  # or every full collection walks all the libraries that the tests import


@pytest.fixture(scope="session", autouse=True)
def state_folder(tmp_path_factory):
    """Keeps whatever is not given a data directory out of the user's own."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        for name in [name for name in os.environ if name.startswith("PLATE_LOCATOR_")]:
            patch.delenv(name)
        yield


@pytest.fixture(scope="session")
def locator():
    return Locator()


@pytest.fixture(scope="session")
def jpeg():
    return TWO_CARS.read_bytes()


@pytest.fixture
def bgr():
    return cv2.imread(str(TWO_CARS))


@pytest.fixture(scope="session")
def expected(locator, jpeg):
    result = locator.locate(jpeg)
    assert len(result.plates) == 2
    return result


@pytest.fixture
def gate():
    """A gate for one test. A fixture of wider scope calls `make_gate` itself."""
    return make_gate()


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    keys = {"api_keys": f"other, {KEY}", "admin_keys": ADMIN_KEY}
    with run_service(tmp_path_factory.mktemp("server"), workers=2, **keys) as running:
        yield running


@pytest.fixture
def client(server):
    headers = {"Authorization": f"Bearer {KEY}"}
    with httpx.Client(base_url=server.url, headers=headers, timeout=60) as client:
        yield client


@pytest.fixture(scope="session")
def postgresql():
    with run_postgresql() as running:
        yield running


@pytest.fixture
def database_url(postgresql):
    with postgresql.database() as url:
        yield url


@pytest.fixture(params=["sqlite", "postgresql"])
def storage(request, tmp_path):
    """The settings of an empty record, in each kind of database."""
    if request.param == "sqlite":
        return {"data": tmp_path / "data"}
    return {"database_url": request.getfixturevalue("database_url")}


@pytest.fixture
def site(storage):
    with open_site(**storage) as site:
        yield site
