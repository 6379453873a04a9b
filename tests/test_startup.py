"""What keeps a run quick to start."""

import gc
import subprocess
import sys
from dataclasses import field, replace
from importlib.util import find_spec

import pytest

from tests.support.modules import import_all
from triage.core.regex import Regex
from triage.core.values import value_class

UNUSED_BY_A_QUIET_RUN = [
    *("alembic", "anthropic", "asyncio", "fastapi", "jinja2", "paramiko", "sqlalchemy", "yaml"),
    *("triage.agent.claude_brain", "triage.agent.opening", "triage.agent.tools", "triage.interview"),
    *("triage.remediation.apply", "triage.remediation.prepare", "triage.remediation.undo"),
    *("triage.app.documents", "triage.app.inventory", "triage.cli.approval", "triage.cli.commands.fleet"),
    *("triage.checks.formats", "triage.checks.views", "triage.checks.rules.offline", "triage.checks.rules.redfish"),
    "triage.checks.rules.applications.inquiry",
    "triage.checks.rules.databases.mysql.inside",
    "triage.checks.rules.databases.postgres.inside",
    "triage.checks.rules.databases.redis.inside",
    "triage.checks.rules.mail.queue",
    "triage.checks.rules.services.diagnosis",
]
UNUSED_BEFORE_THE_LOGIN = ["rich", "sqlite3", "triage.checks.engine", "triage.core.events", "triage.core.gate"]


def modules_after(script, *arguments):
    listing = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"
    command = [sys.executable, "-c", f"{listing}; {script}", *arguments]
    return set(
        subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True).stderr.split()
    )


def test_a_quiet_keyless_run_loads_no_more_than_it_uses():
    run = ["run", "--mock", "--scenario", "healthy", "--json"]
    loaded = modules_after("from triage.cli.main import main; main()", *run)
    assert "triage.checks.rules.services.units" in loaded
    assert loaded.intersection(UNUSED_BY_A_QUIET_RUN) == set()
    assert all(map(find_spec, UNUSED_BY_A_QUIET_RUN))  # a name that has gone would pass for ever


def test_the_settings_and_the_login_wait_for_little():
    loaded = modules_after("import triage.cli.commands.run, triage.app.head_start as start; start.Settings()")
    assert loaded.intersection(UNUSED_BEFORE_THE_LOGIN) == set()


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
    used: int = field(default=0, compare=False, repr=False)


@value_class
class Folder(Mount):
    pass


def test_a_value_class_compares_hashes_and_prints_by_its_fields():
    root = Mount("/", ("ro",))
    assert root == replace(Mount("/"), options=("ro",), used=1)
    assert len({root, Mount("/", ("ro",), 1), Mount("/"), Folder("/", ("ro",)), ("/", ("ro",))}) == 4
    assert repr(root) == "Mount(point='/', options=('ro',))"
    with pytest.raises(TypeError):
        Mount()
