"""Properties of the parsers behind the service rules, and their cost on a large machine."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.cases import explained, swept
from triage.checks.engine import Output
from triage.checks.facts.journal import parse_journal
from triage.checks.facts.texts import Text
from triage.checks.facts.unit_files import ports_in
from triage.checks.facts.unit_states import parse_listing, parse_other_managers, parse_status
from triage.checks.facts.units import GLANCE, parse_units
from triage.checks.repairs.copies import _changes_back
from triage.checks.repairs.restarts import listens, override
from triage.checks.rules.services.attempt import last_run
from triage.checks.rules.services.nginx_syntax import slip
from triage.checks.rules.services.units import CHECK
from triage.core.events import Read

PIECES = [
    *" \n\r\t{};#=*/-,@|é",
    *("app.service", " loaded failed failed ", "Id=", "\n   Loaded: ", "Active: failed", "ActiveState=failed"),
    *("Mar 02 10:00:01 web systemd[1]: ", "app.service: Failed with result", "Started ", "  FATAL", " [ crashed ]"),
]
NOISE = st.lists(st.sampled_from(PIECES), max_size=30).map("".join)
SICK_ROWS = ("app.service loaded failed failed App", "app.service loaded activating auto-restart App")


def printed(text):
    return Output(Read(command="cat", ran="cat", stdout=text, exit_code=0))


@given(NOISE)
def test_parsers_take_any_text_and_quote_only_what_is_there(text):
    output = printed(text)
    states = [*parse_listing(output).seen.values(), *parse_other_managers(output), *dict(parse_status(output))]
    assert all(quote.quote in text for state in states for quote in state.evidence)
    assert all(unit.name in text.replace("\r", "") for unit in parse_units(output))
    assert all(entry.text in text for entry in last_run(parse_journal(output)))


@given(st.sampled_from(SICK_ROWS), st.integers(1, 45))
def test_a_sick_row_never_passes_for_health_wherever_it_is_wrapped(row, column):
    explanation = explained(f"cron.service loaded active running Cron\n{row[:column]}\n{row[column:]}\n")
    assert explanation.findings or explanation.unrecognised


@pytest.mark.parametrize(
    ("line", "ports"),
    [
        ("listen [::]:443 ssl;", {443}),
        ("    bind *:80", {80}),
        ("Listen 8080", {8080}),
        ("Environment=PORT=9100", {9100}),
        ("/usr/bin/gunicorn -b 127.0.0.1:8000 --workers 16", {8000}),
        ("s.bind(('127.0.0.1', 7000))", {7000}),
        ('"port": 3000,', {3000}),
        ("DB_PORT=5432", set()),
        ("# listen 80;", set()),
        ("bind 10.0.0.1", set()),
    ],
)
def test_the_ports_that_a_setting_claims(line, ports):
    assert ports_in([line]) == ports


def test_of_2000_units_only_the_failed_one_is_asked_about_in_full():
    names = [f"worker-{number}.service" for number in range(2000)]
    rows = [f"{name} loaded active running Worker {'of the pool ' * 12}\n" for name in names]
    rows.insert(1000, "app.service loaded failed failed App\n")
    state = swept(
        [CHECK],
        {
            "systemctl list-units...": "".join(rows),
            "systemctl show -p Id,LoadState,ActiveState,SubState,Result,Type,Need...": "Id=worker-0.service\n",
            "systemctl show -p Id...": "Id=app.service\nLoadState=loaded\nActiveState=failed\n",
            "journalctl -u app.service...": "1798202731.1 web app[7]: panic: nil map\n",
        },
    )
    assert (list(state.findings), state.gaps) == (["unit.failed:app.service"], [])
    assert state.assessments[0].overview["Services"] == "2000 running, 1 failed"
    assert [read.command.split()[4:] for read in state.reads.values() if "ExecStart" in read.command] == [
        ["app.service"]
    ]


def test_no_unit_is_glanced_at_twice_and_only_what_a_boot_wants_is_followed():
    def block(name, wants="", state="active"):
        return f"Id={name}.service\nLoadState=loaded\nActiveState={state}\nSubState=running\nWants={wants}\n"

    glance = f"systemctl show -p Wants,{GLANCE}"
    first = [block("app", "db.service queue.service"), block("by-hand", "extra.service"), block("db", "disk.service")]
    state = swept(
        [CHECK],
        {
            "systemctl list-units...": "".join(
                f"{name}.service loaded active running\n" for name in ("app", "by-hand", "db")
            ),
            "systemctl show -p Wants multi-user...": "Wants=app.service\n",
            f"{glance} app.service by-hand.service db.service": "\n".join(first),
            f"{glance} queue.service": block("queue"),
            f"{glance} disk.service": block("disk"),
        },
    )
    asked = [word for read in state.reads.values() for word in read.command.split() if word.endswith(".service")]
    assert asked == [f"{name}.service" for name in ("app", "by-hand", "db", "queue", "disk")]


def test_past_200_failed_units_all_are_reported_and_the_limit_is_a_gap():
    names = [f"w{number}.service" for number in range(210)]
    state = swept(
        [CHECK],
        {
            "systemctl list-units...": "".join(f"{name} loaded failed failed Worker\n" for name in names),
            "systemctl show -p Id...": "\n".join(
                f"Id={name}\nLoadState=loaded\nActiveState=failed\n" for name in names
            ),
            "journalctl -u ...": "1798202731.1 web app[7]: panic: nil map\n",
        },
    )
    assert set(state.findings) == {f"unit.failed:{name}" for name in names}
    assert ["only 200 were traced" in gap.reason for gap in state.gaps] == [True]


@pytest.mark.parametrize(
    ("name", "point"),
    [
        ("srv-a.mount", "/srv/a"),
        (r"mnt-old\x2ddisk.mount", "/mnt/old-disk"),
        (r"caf\xc3\xa9.mount", "/café"),
        ("a.path", ""),
    ],
)
def test_a_mount_unit_spells_its_mount_point(name, point):
    assert [unit.mount_point for unit in parse_units(printed(f"Id={name}\n"))] == [point]


@given(st.lists(st.from_regex(r"[0-9a-zA-Z_.~-]{1,8}", fullmatch=True), max_size=4))
def test_a_new_drop_in_sorts_after_all_that_the_unit_has(stems):
    names = [f"{stem}.conf" for stem in stems]
    paths = " ".join(f"/run/systemd/system/app.service.d/{name}" for name in names)
    (unit,) = parse_units(printed(f"Id=app.service\nDropInPaths={paths}\n"))
    _, edit = override(unit, "LimitNOFILE", 8192)
    assert all(edit.path.rpartition("/")[2] > name for name in names)


def test_a_longer_port_does_not_pass_for_the_one_that_should_listen():
    row = "tcp LISTEN 0 511 0.0.0.0:8080 0.0.0.0:*"
    assert [listens(f"127.0.0.1:{port}").expect in row for port in (80, 8080)] == [False, True]


@pytest.mark.parametrize(("second", "words"), [(59, ["bad licence"]), (10, [])])
def test_words_logged_just_before_the_start_belong_to_the_run(second, words):
    journal = (
        "10.0 web systemd[1]: app.service: Failed with result 'exit-code'.\n"
        f"{second}.9 web app[7]: bad licence\n"
        "60.0 web systemd[1]: Started app.service.\n"
        "60.2 web systemd[1]: app.service: Failed with result 'exit-code'.\n"
    )
    assert [entry.text for entry in last_run(parse_journal(printed(journal))) if entry.by == "app"] == words


@pytest.mark.parametrize(
    ("message", "number", "before", "after"),
    [
        ('unknown directive "\ufeffgzip"', 1, "\ufeffgzip on;", "gzip on;"),
        ('unknown directive "frobnicate"', 1, "frobnicate on;", "# frobnicate on;"),
        ('unknown directive "auth_jwt"', 1, "auth_jwt on;", None),
        ('unexpected "}"', 1, "location / { return 200 }", "location / { return 200; }"),
        ('unexpected "}"', 4, "server {\n  gzip on;\n  }\n}", "server {\n  gzip on;\n#   }\n}"),
        ('invalid value "yes" in "gzip" directive, it must be "on" or "off"', 1, "gzip yes;", "gzip on;"),
        ('invalid parameter "default_sever"', 1, "listen 80 default_sever;", "listen 80 default_server;"),
        ('"root" directive is duplicate', 2, "root /a;\nroot /b;", None),
    ],
)
def test_slips_in_an_nginx_file(message, number, before, after):
    cause = slip(message, Text("/etc/nginx/a.conf", printed(f"{before}\n")), number)
    edits = cause.fix.steps if cause and cause.fix else []
    assert [before.replace(edit.old, edit.new) for edit in edits] == ([after] if after else [])


@given(*[st.lists(st.sampled_from("abcd"), min_size=1, max_size=5)] * 2)
def test_the_lines_taken_from_a_copy_turn_the_file_into_it(now, earlier):
    file, copy = (Text("/etc/a.conf", printed("\n".join(lines))) for lines in (now, earlier))
    changes = _changes_back(file, copy, 0)
    assert " ".join(changes.get(number, line) for number, line in enumerate(now, 1)).split() == earlier
