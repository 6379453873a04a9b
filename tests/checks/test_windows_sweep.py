"""What the cases of the Windows rules cannot show: spellings, gaps, cost, and the sweep in a real PowerShell."""

import json
import re
import shutil
import socket
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.cases import CASES, explained, output, replayed, steps_of
from tests.support.catalog import CATALOG
from tests.support.cli import triage_cli
from tests.support.powershell_transport import LocalPowerShell
from tests.support.site_checks import configure
from tests.support.windows_cases import HEALTHY, answers_of, as_5_1_prints, event
from triage.agent import past
from triage.app.activity import activity_in
from triage.app.replay import recorded_session, sweep_recording
from triage.app.settings import load_settings
from triage.checks.engine.running import BROKE
from triage.checks.engine.sweep import UNPROVEN, sweep
from triage.checks.facts.windows.records import json_records
from triage.checks.rulebook import windows as rulebook
from triage.checks.rules import windows
from triage.checks.thresholds import Thresholds
from triage.core.models import Identity, Level
from triage.core.outcome import outcome_of
from triage.core.reader import Reader
from triage.core.redaction import Redactor
from triage.platforms import platform_named
from triage.remediation.platform import Allowances
from triage.transports.recorded import RecordedMachine

IDENTITY = Identity(host_key="recorded", hostname="web1", user="Administrator", root=True, platform="windows")
PLATFORM = platform_named("windows", Allowances(CATALOG))
PASTES = [case["paste"] for name, case in CASES.items() if name.startswith("windows_pasted")]
FAILURES = {
    "denied": {"exit_code": 1, "stderr": "Nein\n+ FullyQualifiedErrorId : HRESULT 0x80041003 (PermissionDenied)\n"},
    "missing": {"exit_code": 127, "stderr": "Nein\n+ FullyQualifiedErrorId : CommandNotFoundException\n"},
    "timed out": {"timed_out": True},
    "garbled": '[{"Name":',
}


def swept(machine, checks=windows.CHECKS):
    return sweep_recording(checks, machine, IDENTITY, "", PLATFORM.gate)


def verdict(text):
    explanation = explained(text)
    return {finding.key: finding.level for finding in explanation.findings}, explanation.unrecognised


def test_a_healthy_machine_is_self_care_after_one_round_and_a_look_up():
    class Counting(RecordedMachine):
        rounds = 0

        def run_reads(self, requests):
            self.rounds += 1
            return super().run_reads(requests)

    state = swept(machine := Counting(HEALTHY)).session.state
    assert (outcome_of(state).level, machine.rounds) == (Level.SELF_CARE, 2)
    assert state.overview["Memory"] == "8.8 GiB of 16.0 GiB available"


@pytest.mark.parametrize("failure", FAILURES)
def test_a_machine_that_answers_nothing_is_a_gap_in_each_check_in_words_for_windows(failure):
    state = swept(RecordedMachine(dict.fromkeys(HEALTHY, FAILURES[failure]) | {"Get-PSDrive...": ""})).session.state
    assert (state.findings, outcome_of(state).level) == ({}, Level.ROUTINE)
    assert set(state.assessments[0].gaps) >= {check.name for check in windows.CHECKS} - {"overview"}
    assert [gap.reason for gap in state.gaps if re.search(f"sudo|Install|{BROKE}|{UNPROVEN}", gap.reason)] == []


def test_the_outcome_names_each_unanswered_check_once():
    state = swept(RecordedMachine(dict.fromkeys(HEALTHY, FAILURES["missing"]) | {"Get-PSDrive...": ""})).session.state
    assert outcome_of(state).reason.count("storage pools") == 1


def test_no_filter_is_too_long_for_the_event_log():
    commands = [read.command for read in swept(RecordedMachine(HEALTHY)).session.state.reads.values()]
    assert 10 < max(command.count("=") for command in commands if "-FilterXPath" in command) <= 20


def test_only_an_administrator_sees_every_task():
    user = IDENTITY.model_copy(update={"root": False})
    state = sweep_recording([windows.tasks.CHECK], RecordedMachine(HEALTHY), user, "", PLATFORM.gate).session.state
    assert [gap.check for gap in state.gaps] == ["other accounts' tasks"]


def test_a_query_that_reaches_its_limit_could_hide_an_emergency():
    flood = {"Get-WinEvent...": as_5_1_prints([event("cdrom", 7, 2, 1)] * 500)}
    state = swept(RecordedMachine(HEALTHY | flood), [windows.drives.CHECK]).session.state
    assert {(gap.emergency, "stopped at 500 events" in gap.reason) for gap in state.gaps} == {(True, True)}


def test_a_start_is_checked_and_can_be_taken_back():
    (finding,) = replayed(CASES["windows_services: somebody stopped an automatic service"]).open_findings
    assert finding.fix.rollback_commands == ("Stop-Service -Name 'Spooler'",)
    assert [check.expect for check in finding.fix.verify] == ["Running"]


def test_no_rule_for_windows_speaks_of_linux():
    texts = [repr(rule) for rule in vars(rulebook).values() if hasattr(rule, "avoid")]
    linux = r"fsck|ddrescue|badblocks|mdadm|lspci|mce=|pci=|kill -9|swapoff|kernel\b|smartd|`du |systemd"
    assert [found for text in texts for found in re.findall(linux, text)] == []


def test_a_hosts_page_and_its_past_take_a_windows_sweep(tmp_path):
    machine = RecordedMachine(answers_of(CASES["windows_services: somebody stopped an automatic service"]))
    session = recorded_session(tmp_path, IDENTITY)
    sweep(reader := Reader(session, machine, PLATFORM.gate, Redactor(), 30), windows.CHECKS, Thresholds())
    activity = activity_in(session.journal, session.id, session.state, datetime.now(UTC))
    assert ["Linux" in unread.reason for unread in activity.not_checked] == [True]
    assert past.past(reader, {}) == past.leads(reader, session.state.open_findings, {}) == []


AWKWARD = 'ab1 -:,"{}[]\\\n\u00e4\u5e97'
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(AWKWARD, max_size=90),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("abc", min_size=1), inner, max_size=2),
    max_leaves=5,
)
OBJECTS = st.lists(
    st.dictionaries(st.sampled_from(["Name", "Status", "Message", "Id"]), VALUES, min_size=1), max_size=3
)


@settings(max_examples=30)
@given(OBJECTS, st.sampled_from([None, 4]), st.booleans())
def test_any_objects_are_read_back_and_quoted_as_they_were_printed(objects, indent, escapes):
    text = json.dumps(objects[0] if len(objects) == 1 else objects, indent=indent, ensure_ascii=escapes)
    records = json_records(source := output(text))
    assert [record.properties for record in records] == [{k.lower(): v for k, v in one.items()} for one in objects]
    assert source.is_whole
    quotes = [proof.quote for record in records for proof in record.quote("Name", "Id")]
    assert all(quote in " ".join(text.split()) and len(quote) <= 320 for quote in quotes)


@given(st.sampled_from(PASTES), st.integers(0, 600), st.integers(0, 40), st.text(AWKWARD, max_size=8))
def test_a_damaged_paste_never_crashes(paste, start, length, noise):
    findings = explained(paste[:start] + noise + paste[start + length :]).findings
    assert all(finding.evidence and finding.fix is None for finding in findings)


@pytest.mark.parametrize("dress", ["\ufeff{}", "```powershell\n{}\n```", "PS C:\\Windows\\system32> .\\look.ps1\n{}"])
def test_how_it_was_pasted_makes_no_difference(dress):
    assert [paste for paste in PASTES if verdict(dress.format(paste).replace("\n", "\r\n")) != verdict(paste)] == []


def test_a_broken_object_does_not_hide_the_next():
    text = '[{"DriveLetter":"C","Size":10 00},{"DriveLetter":"D","Size":1000,"SizeRemaining":1}]'
    assert verdict(text) == ({"disk.full:D:": Level.URGENT}, 1)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-8"])
def test_a_file_is_read_as_powershell_saves_it(tmp_path, encoding):
    saved = tmp_path / "services.json"
    saved.write_text('\ufeff{\n  "Name":  "Büro",\n  "Status":  1,\n  "StartType":  2\n}\n', encoding, newline="\r\n")
    assert [finding["key"] for finding in triage_cli("explain", saved, "--json").json["findings"]] == [
        "service.stopped:Büro"
    ]


def test_a_check_for_the_other_platform_is_listed_as_not_checked():
    configure(dump={"file": "/var/backups/shop.sql"}, cron={"command": "systemctl is-active cron"})
    state = swept(RecordedMachine({}), PLATFORM.site_trials().as_checks(load_settings().checks)).session.state
    assert [(gap.check, gap.emergency) for gap in state.gaps] == [("site.check:dump", True), ("site.check:cron", True)]


def test_the_newest_file_is_judged_by_the_machines_own_clock():
    files = [
        {"FullName": f"D:\\dumps\\{name}.bak", "Length": 10, "LastWriteTime": f"2026-03-0{day}T12:00:00Z"}
        for name, day in (("new", 7), ("old", 1))
    ]
    configure(fresh={"file": "D:\\dumps\\*.bak", "newer_than": "4d"}, stale={"file": "D:/dumps/*", "newer_than": "26h"})
    machine = RecordedMachine(HEALTHY | {"Get-Item -Path...": json.dumps(files)})
    state = swept(machine, PLATFORM.site_trials().as_checks(load_settings().checks)).session.state
    assert [finding.title for finding in state.open_findings] == [
        "Your check stale fails: D:\\dumps\\new.bak is 3 days old, and should be newer than 26 h"
    ]


class Shop(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(int(self.path[1:]))
        self.send_header("Location", "/200")
        self.end_headers()
        self.wfile.write(b"all is fine")

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def pwsh(tmp_path_factory):
    folder = tmp_path_factory.mktemp("windows")
    (folder / "modules/StandIns").mkdir(parents=True)
    shutil.copy(Path(__file__).parents[1] / "data/windows/StandIns.psm1", folder / "modules/StandIns")
    transport = LocalPowerShell(folder)
    yield transport
    transport.close()


@pytest.mark.slow
def test_the_sweep_in_a_real_powershell(pwsh):
    state = swept(pwsh, [windows.services.CHECK, windows.drives.CHECK]).session.state
    keys = ["disk.unreadable:PhysicalDrive1", "service.failed:Spooler", "disk.command_errors:RaidPort0"]
    assert [finding.key for finding in state.open_findings] == keys
    assert "a bad block 2 times" in state.open_findings[0].title
    assert steps_of(state.open_findings) == ["Start-Service -Name 'Spooler'"]
    assert "disk events" not in [gap.check for gap in state.gaps]


@pytest.mark.slow
def test_the_sites_checks_in_a_real_powershell(pwsh):
    with ThreadingHTTPServer(("127.0.0.1", 0), Shop) as server, socket.socket() as closed:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        closed.bind(("127.0.0.1", 0))
        shop = f"http://127.0.0.1:{server.server_port}"
        entries = [
            ({"url": f"{shop}/200", "expect": "fine"}, ""),
            ({"url": f"{shop}/200", "expect": "splendid"}, 'without "splendid"'),
            ({"url": f"{shop}/503"}, "answers 503"),
            ({"url": f"{shop}/302"}, ""),
            ({"url": f"{shop}/401", "expect": 401}, ""),
            ({"url": f"http://127.0.0.1:{closed.getsockname()[1]}/"}, "gives no answer"),
            ({"port": 1433}, ""),
            ({"port": "udp:123"}, ""),
            ({"port": 8443}, "nothing listens"),
            ({"unit": "MSSQL$SHOP"}, ""),
            ({"unit": "Spooler"}, "Spooler is Stopped"),
            ({"unit": "nginx"}, "there is no service nginx"),
            ({"command": "Get-Service Spooler | Format-List", "expect": "Running"}, "does not print"),
            ({"command": "Test-Path C:\\ready.flag"}, "says False"),
        ]
        configure(**{f"c{number}": entry for number, (entry, _) in enumerate(entries)})
        state = swept(pwsh, PLATFORM.site_trials().as_checks(load_settings().checks)).session.state
        server.shutdown()
    assert list(state.gaps) == []
    for number, (entry, words) in enumerate(entries):
        finding = state.findings.get(f"site.check:c{number}")
        assert words in finding.title if words else finding is None, entry
