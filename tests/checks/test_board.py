"""The kernel log's and the sensors' parsers, beyond the single cases in cases/hardware_{kernel,logs,board}.toml."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.cases import explained, swept
from triage.checks.engine import Output
from triage.checks.facts.sensors import parse_hwmon, parse_sensors
from triage.checks.rules.board import CHECKS
from triage.core.events import Read

STAMPS = (
    "",
    "[ 5120.000000] ",
    "<3>[ 5120.000000] ",
    "kern  :err   : [ 5120.000000] ",
    "[Tue Mar  3 04:10:11 2026] ",
    "2026-03-03T04:10:11,000000+00:00 ",
    "Mar  3 04:10:11 db1 kernel: ",
    "Mar  3 04:10:11 db1 kernel: [ 5120.000000] ",
    "[ 5120.000000] db1 kernel: ",
)


def levels(paste):
    explanation = explained(paste)
    return {finding.key: finding.level for finding in explanation.findings}, explanation.unrecognised


@pytest.mark.parametrize(
    ("tail", "errors", "stamp"),
    [
        ("dmesg | grep...", "dmesg -l...", "[{}.000000] "),
        ("dmesg | grep...", "dmesg -l...", ""),
        (
            "journalctl -k -b -q -o short-monotonic --no-pager | grep...",
            "journalctl -k -b -q -o short-monotonic --no-pager -p err...",
            "[{}.000000] db1 kernel: ",
        ),
    ],
)
def test_a_chatty_log_does_not_hide_an_earlier_error(tail, errors, stamp):
    outputs = {
        tail: "".join(f"{stamp.format(900 + number)}usb 1-1: reset\n" for number in range(1500)),
        errors: f"{stamp.format(800)}critical medium error, dev sda, sector 4096 op 0x0:(READ)\n",
        "cat /proc/uptime": "2500.00 100.00\n",
    }
    assert list(swept(CHECKS, outputs).findings) == ["disk.unreadable:sda"]


def test_a_long_log_whose_earlier_errors_cannot_be_asked_for_is_a_gap():
    outputs = {
        "dmesg | grep...": "[900.000000] usb 1-1: reset\n" * 1500,
        "dmesg -l...": {"stderr": "dmesg: invalid option -- 'l'", "exit_code": 1},
    }
    assert [gap.emergency for gap in swept(CHECKS[1:2], outputs).gaps if gap.check == "kernel log"] == [True]


def test_a_closed_log_is_one_gap_that_could_hide_an_emergency():
    outputs = {"dmesg | grep...": {"stderr": "dmesg: read kernel buffer failed: Operation not permitted"}}
    gaps = [gap for gap in swept(CHECKS, outputs, root=False).gaps if gap.check == "kernel log"]
    assert [(gap.reason, gap.emergency) for gap in gaps] == [
        ("`dmesg`: permission denied to this user; run with --sudo.", True)
    ]


@settings(max_examples=60)
@given(st.sampled_from(STAMPS), st.sampled_from(["sda", "sdp", "sdab", "vdb"]), st.integers(1, 15))
def test_the_stamp_makes_no_difference(stamp, drive, partition):
    paste = f"{stamp}critical medium error, dev {drive}{partition}, sector 8\n"
    assert levels(paste) == ({f"disk.unreadable:{drive}": "emergency"}, 0)


@pytest.mark.parametrize(("degrees", "expected"), [(-40, []), (83, []), (84, ["routine"]), (100, ["urgent"])])
def test_a_temperature_gets_one_level_from_sysfs_and_from_a_paste(degrees, expected):
    values = {"input": degrees, "max": 84, "crit": 100}
    sysfs = "".join(f"/sys/class/hwmon/hwmon0/temp1_{role}:{value * 1000}\n" for role, value in values.items())
    state = swept(CHECKS[:1], {"grep -Hs . /sys/class/hwmon...": sysfs})
    assert ([finding.level for finding in state.open_findings], state.gaps) == (expected, [])
    found, unrecognised = levels(f"Core 0:  {degrees:+}.0°C  (high = +84.0°C, crit = +100.0°C)\n")
    assert (list(found.values()), unrecognised) == (expected, 0)


@given(st.integers(-40, 130), st.integers(0, 130), st.integers(0, 130))
def test_sysfs_and_sensors_give_the_same_figures(degrees, high, critical):
    values = {"input": degrees, "max": high, "crit": critical}
    sysfs = "".join(f"/sys/class/hwmon/hwmon0/temp1_{role}:{value * 1000}\n" for role, value in values.items())
    printed = f"Core 0:  {degrees:+}.0°C  (high = +{high}.0°C, crit = +{critical}.0°C)\n"
    for parse, text in ((parse_hwmon, sysfs), (parse_sensors, printed)):
        output = Output(Read(command="sensors", ran="sensors", stdout=text, exit_code=0))
        assert ([sensor.values for sensor in parse(output)], output.is_whole) == ([values], True)


@pytest.mark.parametrize(
    ("healthy", "sick", "start"),
    [
        ("FAN1 | 41h | ok  | 29.1 | 5400 RPM", "FAN2 | 42h | cr  | 29.2 | 0 RPM", len("FAN2 |")),
        ("Core 0: +41.0°C  (high = +84.0°C)", "Core 1: +91.0°C  (high = +84.0°C)", len("Core 1: +91.0°C  (")),
        ("Core 0: +41.0°C  (high = +84.0°C)", "Core 1: +91.0°", len("Core 1: +")),
        ("/sys/devices/system/edac/mc/mc0/ce_count:0", "/sys/devices/system/edac/mc/mc0/ue_count:1", 25),
    ],
)
def test_a_sick_row_never_passes_for_health_wherever_it_is_cut(healthy, sick, start):
    assert levels(healthy) == ({}, 0)
    assert [end for end in range(start, len(sick) + 1) if levels(f"{healthy}\n{sick[:end]}\n") == ({}, 0)] == []


def test_thousands_of_troubles_with_one_cause_fold_into_one():
    paste = "".join(f"[ 5120.000000] I/O error, dev dm-{number}, sector 8\n" for number in range(1500))
    assert levels(f"{paste}[ 5121.000000] I/O error, dev sdb, sector 8\n") == ({"disk.io_errors:sdb": "emergency"}, 0)
