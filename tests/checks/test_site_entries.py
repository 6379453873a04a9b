"""What `[[checks]]` in config.toml may hold, and what is said of a bad entry."""

import tomllib
from functools import cache
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.cli import triage_cli
from tests.support.site_checks import write_config
from triage.agent.prompt import BUILT_IN_CATALOG
from triage.app.settings import load_settings
from triage.checks.site.entry import SiteCheck
from triage.checks.site.loading import site_checks_in
from triage.checks.site.suggesting import as_toml
from triage.core.errors import UsageError
from triage.core.gate import load_catalog

SECRET = "Xk29dPq77"
# Its multi-line string looks like an entry, and must not move the line numbers.
BEFORE = '''escalation_contact = """
[[checks]]
port = 1
"""
[[checks]]
name = "first"
port = 22

[[checks]]
'''
catalog = cache(lambda: load_catalog(BUILT_IN_CATALOG))


def loaded(text):
    return site_checks_in(text, Path("config.toml"), catalog)


def refusal(text):
    with pytest.raises(UsageError) as raised:
        loaded(text)
    return str(raised.value)


@pytest.mark.parametrize(
    ("entry", "line", "field", "words"),
    [
        ("port = 80", 9, "name", "is missing"),
        ('name = "a"', 9, "[[checks]]", "nothing to check"),
        ('name = " "\nport = 80', 10, "name", "is empty"),
        ('name = "a\\u001b[2J"\nport = 80', 10, "name", "cannot be shown"),
        ('name = "First"\nport = 80', 10, "name", "taken by the check at line 6"),
        ('name = "a"\nport = 80\nunit = "b"', 12, "unit", "beside `port`"),
        ('name = "a"\nport = 80\nPort = 81', 12, "Port", "twice"),
        ('name = "a"\nport = 80\nexpcet = "b"', 12, "expcet", "Did you mean `expect`"),
        ('name = "a"\nservice = "b"', 11, "service", "Did you mean `unit`"),
        ('name = "a"\nport = 80\nbrain = "rules"', 12, "brain", "above the first table"),
        ('name = "a"\nport = 80\nnewer_than = "1h"', 12, "newer_than", "goes with `file`"),
        ('name = "a"\nunit = "b"\nexpect = "fine"', 12, "expect", "active"),
        ('name = "a"\nPORT = 65536', 11, "port", "from 1 to 65535"),
        ('name = "a"\nport = true', 11, "port", "not a port"),
        ('name = "a"\nunit = "--failed"', 11, "unit", "one systemd unit"),
        ('name = "a"\nfile = "dump.sql"', 11, "file", "full path"),
        ('name = "a"\nfile = "/a"\n"newer_than" = 26', 12, "newer_than", '"26h"'),
        ('name = "a"\nfile = "/a"\nnewer_than = "1 month"', 12, "newer_than", '"26h"'),
        ('name = "a"\nfile = "/a"\nlarger_than = "1,5MB"', 12, "larger_than", '"1MB"'),
        ('name = "a"\nurl = "http://localhost/"\nwithin = "0s"', 12, "within", "above zero"),
        ('name = "a"\nurl = "file:///etc/passwd"', 11, "url", "http://"),
        ('name = "a"\nurl = "http://localhost:99999/"', 11, "url", "http://"),
        ('name = "a"\nurl = "http://localhost/a b"', 11, "url", "%20"),
        (f'name = "a"\nurl = "http://ops:{SECRET}@localhost/"', 11, "url", "password"),
        (f'name = "a"\nurl = "http://ops:{SECRET}#/@localhost/"', 11, "url", "http://"),
        (f'name = "a"\nulr = "http://ops:{SECRET}@localhost/"', 11, "ulr", "Did you mean `url`"),
        (f'name = "a"\ncommand = "curl http://ops:{SECRET}@localhost/"', 11, "command", "secret"),
        (f'name = "a"\nfile = "/a"\nexpect = "password={SECRET}"', 12, "expect", "secret"),
        ('name = "a"\ncommand = "systemctl restart nginx"', 11, "command", "not a read"),
        ('name = "a"\ncommand = "uptime > /tmp/x"', 11, "command", "not a read"),
        ('name = "a"\ncommand = "cat /etc/shadow"', 11, "command", "secrets"),
        ('name = "a"\nhosts = []\nport = 80', 11, "hosts", "names no host"),
    ],
)
def test_a_bad_entry_names_its_line_and_field(entry, line, field, words):
    message = refusal(BEFORE + entry)
    assert message.startswith(f"config.toml, line {line}: `{field}` ")
    assert (words in message, SECRET in message, "\x1b" in message) == (True, False, False)


def test_other_ways_to_write_the_tables_have_their_lines_too():
    assert "line 3: `prot`" in refusal('checks = [\n{name = "a", port = 1},\n{name = "b", prot = 2},\n]')
    assert "line 2: `checks` must be a list" in refusal('\n[checks]\nname = "a"\nport = 1')
    assert "line 2: `checks` must be a list" in refusal("\n[checks.shop]\nport = 1")
    assert "line 1: `checks` must be a list" in refusal('checks = ["nginx"]')
    assert "over 2,000 checks" in refusal("[[checks]]\n" * 2001)


def test_a_bad_entry_is_wrong_usage_before_any_session_begins(home):
    write_config('[[checks]]\r\nname = "a"\r\nport = "http"\r\n')
    ran = triage_cli("run", "--mock")
    assert (ran.status, "line 3: `port`" in " ".join(ran.stderr.split()), home.exists()) == (2, True, False)


def test_a_file_as_people_save_it_gives_the_same_checks():
    write_config(
        '\ufeff[[Checks]]\r\nName = " a "\r\nHOSTS = "Web*, db1"\r\nUnit = "nginx"\r\n[[checks]]\nname="b"\nport="80"'
    )
    first, second = load_settings().checks
    assert (first.name, first.unit, second.port) == ("a", "nginx.service", "tcp:80")
    assert [first.applies_to([host]) for host in ("WEB1", "db1", "db10")] == [True, True, False]
    assert second.applies_to(["anything"])


def test_only_the_target_can_say_which_hosts_a_command_may_ask():
    commands = ["curl -fs http://shop.example/", "nc -z 192.0.2.7 80", "sudo -u postgres pg_isready"]
    assert len(loaded(as_toml([{"name": command, "command": command} for command in commands]))) == 3


@pytest.mark.parametrize(
    ("field", "written", "meant"),
    [
        ("newer_than", "26H", 93_600),
        ("newer_than", "1h 30m", 5400),
        ("newer_than", "2 days", 172_800),
        ("within", "500ms", 0.5),
        ("larger_than", "1MB", 10**6),
        ("larger_than", "1.5 KiB", 1536),
        ("larger_than", "1G", 2**30),
        ("larger_than", 0, 0),
    ],
)
def test_times_and_sizes(field, written, meant):
    assert getattr(SiteCheck(name="a", **{field: written}), field) == meant


@settings(max_examples=40)
@given(
    st.sampled_from(["url", "port", "unit", "file", "command"]),
    st.dictionaries(st.sampled_from(list(SiteCheck.model_fields)), st.text().filter(str.isprintable) | st.integers()),
)
def test_any_printable_values_survive_being_written_and_are_loaded_or_refused_by_line(kind, fields):
    entry = {"name": "a", kind: "/a", **fields}
    assert tomllib.loads(text := as_toml([entry])) == {"checks": [entry]}
    try:
        assert len(loaded(text)) == 1
    except UsageError as error:
        number, field = str(error).removeprefix("config.toml, line ").split("`")[:2]
        assert text.split("\n")[int(number.rstrip(": ")) - 1].startswith(field)
