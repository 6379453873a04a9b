"""What keeps a run quick to start."""

import gc
from dataclasses import field, replace

import pytest

from tests.support.modules import import_all
from triage.core.regex import Regex
from triage.core.values import value_class


def test_every_pattern_that_waits_for_its_first_use_compiles():
    import_all("triage.checks", "triage.core.gate", "triage.core.redaction")
    gc.unfreeze()  # or `get_objects` leaves out what was imported while the tests were collected
    patterns = [found for found in gc.get_objects() if type(found) is Regex]
    gc.freeze()
    assert len(patterns) > 500
    assert all(pattern.compiled.pattern == pattern.pattern for pattern in patterns)


@value_class
class Mount:
    point: str
    options: tuple[str, ...] = field(default_factory=tuple)


@value_class
class Folder(Mount):
    pass


def test_a_value_class_compares_hashes_and_prints_by_its_fields():
    root = Mount("/", ("ro",))
    assert root == replace(Mount("/"), options=("ro",))
    assert len({root, Mount("/", ("ro",)), Mount("/"), Folder("/", ("ro",)), ("/", ("ro",))}) == 4
    assert repr(root) == "Mount(point='/', options=('ro',))"
    with pytest.raises(TypeError):
        Mount()
