"""What must hold for all hardware rules, beyond the single cases in cases/hardware_*.toml."""

import importlib
import pkgutil
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.cases import CASES, explained, swept
from triage.checks import hardware
from triage.checks.hardware import board_signs, drive_signs, software_signs, storage_signs
from triage.checks.hardware.mdstat import parse_mdstat
from triage.checks.hardware.rule import Rule
from triage.checks.hardware.signs import fixed_part
from triage.checks.registry import HARDWARE_CHECKS
from triage.core.models import Level

MODULES = [importlib.import_module(f"{hardware.__name__}.{it.name}") for it in pkgutil.iter_modules(hardware.__path__)]
RULES = {it.name: it for module in MODULES for it in vars(module).values() if isinstance(it, Rule)}
OURS = {name: case for name, case in CASES.items() if name.startswith("hardware")}
PASTES = {name: case["paste"] for name, case in OURS.items() if "paste" in case}
LINES = [line for paste in PASTES.values() for line in paste.splitlines()]
DRESSED = {
    "a BOM and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "colour": lambda text: re.sub(r"\w+", "\x1b[1;31m\\g<0>\x1b[0m", text),
    "NULs, as a crash leaves in a log": lambda text: text.replace("\n", "\0\n"),
    "indented": lambda text: re.sub("(?m)^", "    ", text),
    "quoted": lambda text: re.sub("(?m)^", "> ", text),
    "quoted twice": lambda text: re.sub("(?m)^", "> >", text),
    "fenced": lambda text: f"\n```console\n{text}\n```\n\n",
    "between prompts": lambda text: f"[04:10:11][root@db-1:~]$ ./report\n{text}\n[04:10:12][root@db-1:~]$ ",
}


def verdict(text):
    explanation = explained(text, "")
    return {it.key: it.level for it in explanation.findings}, explanation.unrecognised


def sweep(outputs):
    return swept(HARDWARE_CHECKS, outputs)


def test_every_rule_has_a_sick_case_and_a_line_in_the_manual():
    manual = (Path(__file__).parents[2] / "docs/rules/hardware.md").read_text()
    assert {key.split(":")[0] for case in OURS.values() for key in case["findings"]} == RULES.keys()
    assert dict(re.findall(r"(?m)^\| `([\w.]+)` \|[^|]+\| (\w+)", manual)) == {
        name: rule.impact.level.value for name, rule in RULES.items()
    }


def test_a_failing_drive_or_array_is_to_be_copied_first():
    grave = [it for it in RULES.values() if it.impact.level is not Level.ROUTINE]
    failing = [it for it in grave if it.name.startswith(("disk.", "zfs.", "fs.read_only", "raid.degraded"))]
    assert failing
    assert [it.name for it in failing if "copy the data off" not in it.advice.lower()] == []


@pytest.mark.parametrize("dress", DRESSED)
def test_how_it_was_pasted_makes_no_difference(dress):
    assert [name for name, paste in PASTES.items() if verdict(DRESSED[dress](paste)) != verdict(paste)] == []


def test_the_tool_is_recognised_without_its_command():
    def levels(case, command):
        return [it.level for it in explained(case["paste"], command).findings]

    named = {name: case for name, case in OURS.items() if "command" in case}
    assert [name for name, case in named.items() if levels(case, "") != levels(case, case["command"])] == []


@given(st.sampled_from(list(PASTES.values())), st.integers(0, 600), st.integers(0, 40), st.text(max_size=8))
def test_a_damaged_paste_never_crashes(paste, start, length, noise):
    findings = explained(paste[:start] + noise + paste[start + length :], "").findings
    assert all(it.evidence and it.fix is None for it in findings)


@given(st.lists(st.sampled_from(LINES), max_size=12))
def test_lines_of_mixed_tools_never_crash(lines):
    text = " ".join(" ".join(lines).split())
    findings = explained("\n".join(lines), "").findings
    assert all(" ".join(proof.quote.split()) in text for it in findings for proof in it.evidence)


@given(st.sampled_from([("raid5", 1), ("raid6", 2), ("raid1", None)]), st.text("U_", min_size=4, max_size=12))
def test_an_array_fails_when_it_loses_more_than_its_level_allows(level, slots):
    (array,) = parse_mdstat(f"md0 : active {level[0]} sda[0]\n 1024 blocks [{len(slots)}/{slots.count('U')}] [{slots}]")
    assert array.failed == (slots.count("_") > (level[1] or len(slots) - 1))


@given(st.lists(st.text("abcdefghijklmnopqrstuvwxyz /-", max_size=20), min_size=2, max_size=2))
def test_comments_in_a_pasted_fstab_change_nothing(comments):
    entries = ["LABEL=root / ext4 defaults 0 1", "tmpfs /build tmpfs size=2G"]
    commented = f"{entries[0]}\n# the {comments[0]}\n#{comments[1]}\n{entries[1]}"
    assert verdict(commented) == verdict("\n".join(entries)) == ({}, 0)


def test_a_warning_repeated_for_months_is_proved_once():
    log = "".join(f"{n} smartd[702]: Device: /dev/sda, 5 Currently unreadable (pending) sectors\n" for n in range(999))
    (finding,) = explained(log, "").findings
    assert [it.quote for it in finding.evidence] == log.splitlines()[-1:]


def test_a_chatty_log_does_not_hide_an_earlier_error(tmp_path):
    outputs = {
        "dmesg | grep...": "".join(f"[{900 + n}.000000] usb 1-1: reset\n" for n in range(1500)),
        "dmesg -l...": "[  800.000000] critical medium error, dev sda, sector 4096 op 0x0:(READ)\n",
        "cat /proc/uptime": "2500.00 100.00\n",
    }
    assert [it.key for it in sweep(outputs).open_findings] == ["disk.unreadable:sda"]


@pytest.mark.parametrize(
    ("level", "slots", "endangered"),
    [("raid1", "UU", ()), ("raid10", "UU", ()), ("raid1", "_U", ("/srv",)), ("raid0", "", ("/srv",))],
)
def test_a_failing_drive_endangers_only_what_has_no_other_copy(level, slots, endangered, tmp_path):
    outputs = {
        "lsblk...": 'KNAME="sdb" TYPE="disk"\nKNAME="sdb1" PKNAME="sdb" TYPE="part"\n',
        "cat /proc/mdstat": f"md0 : active {level} sdb1[1] sda1[0]\n      1046528 blocks [{slots}]\n",
        "cat /proc/mounts": "/dev/md0 /srv ext4 rw 0 0\n",
        "smartctl -a /dev/sdb": "SMART overall-health self-assessment test result: FAILED!\n",
    }
    assert sweep(outputs).findings["disk.failed:sdb"].endangers == endangered


def test_the_fixed_part_of_each_sign_is_a_run_of_its_top_level_literals():
    for module in (board_signs, drive_signs, software_signs, storage_signs):
        for pattern in (pattern for sign in module.SIGNS for pattern in sign.patterns):
            parsed = re._parser.parse(pattern)
            literals = "".join(chr(value) if kind.name == "LITERAL" else "\0" for kind, value in parsed)
            assert (fixed_part(pattern) in literals, parsed.state.flags & re.IGNORECASE) == (True, 0), pattern
