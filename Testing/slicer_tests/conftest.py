"""The host starts before the tests here are collected, so that they can import the Slicer modules."""

import atexit
import shutil
import tempfile
from pathlib import Path

import pytest
from host.driver import Host

_HOME = Path(tempfile.mkdtemp(prefix="slicer-host-"))
atexit.register(shutil.rmtree, _HOME, ignore_errors=True)
_HOST = Host(_HOME)


@pytest.fixture
def host(tmp_path):
    with _HOST.session(tmp_path) as session:
        yield session
