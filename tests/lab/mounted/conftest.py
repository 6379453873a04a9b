import pytest

from tests.support.mounted import Mounts, write


@pytest.fixture
def mounts(tmp_path):
    with Mounts(tmp_path) as stack:
        yield stack


@pytest.fixture
def root(tmp_path):
    return write(tmp_path / "sick root", {"etc/fstab": "tmpfs /tmp tmpfs defaults 0 0\n"})
