"""Properties of the parsers for processes, load and memory, and the system's rules on a large host."""

import re
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.cases import CASES, explained, output, steps_of, swept
from triage.checks.engine import Case, Unrecognised
from triage.checks.facts.files import parse_files
from triage.checks.facts.packages import parse_packages
from triage.checks.facts.processes import parse_processes
from triage.checks.rules.system import descriptors, load, logins, memory, packages, tasks

OWN_CASES = [case for name, case in CASES.items() if name.startswith("system: ")]
PASTES = [case["paste"] for case in OWN_CASES if "paste" in case]
SAMPLES = PASTES + [text for case in OWN_CASES for text in case.get("outputs", {}).values() if isinstance(text, str)]
CELLS = {"PPID": "7", "USER": "app", "%CPU": "1.5", "RSS": "2048", "TTY": "?", "STARTED": "Mon Sep  7 10:00:01 2026"}


@st.composite
def damaged(draw):
    text = draw(st.sampled_from(SAMPLES))
    start = draw(st.integers(0, len(text)))
    return text[:start] + draw(st.text(max_size=6)) + text[start + draw(st.integers(0, 30)) :]


@given(damaged())
def test_damaged_output_yields_only_quotes_from_it(text):
    rows = [*parse_files(output(text)).values(), *parse_processes(output(text)).seen.values()]
    rows += parse_packages(output(text)).seen
    assert all(evidence.quote in text for row in rows for evidence in row.evidence)
    assert all(finding.evidence for finding in explained(text).findings)


@given(
    st.permutations([*CELLS]), st.integers(0, len(CELLS)), st.from_regex(r"[a-z/]+( [a-z0-9-]+){0,3}", fullmatch=True)
)
def test_ps_is_read_whatever_its_columns(others, count, command):
    after = [name for name in others[count:] if name != "STARTED"]
    columns = ["PID", *others[:count], "COMMAND", *after, "STAT"]
    cells = {**CELLS, "PID": "900", "COMMAND": command, "STAT": "Dl+"}
    table = parse_processes(output(f"{' '.join(columns)}\n{'  '.join(cells[name] for name in columns)}\n")).whole
    process = table[900]
    assert (process.command, process.state, process.parent, process.memory) == (command, "D", 7, 2 * 2**20)


@pytest.mark.parametrize(
    "name", ["pasted free -h", "pasted uptime with nproc", "pasted top with steal", "pasted iostat", "pasted file-nr"]
)
def test_a_sick_paste_is_never_healthy_for_being_wrapped(name):
    text = CASES[f"system: {name}"]["paste"]
    for gap in re.finditer(r"(?<=\d)\S*[ \t]+(?=\d)", text):
        explanation = explained(f"{text[: gap.end()]}\n{text[gap.end() :]}")
        assert explanation.findings or explanation.unrecognised, text[: gap.end()]


@pytest.mark.parametrize("filler", ["a ", " ", "1 ", "A ", ",", "\n", "1", "1.", "PID CMD "])
def test_a_long_odd_line_proves_nothing(filler):
    odd = "a 1 " + filler * 20_000 + "x\n"
    text = "".join(dict.fromkeys(paste.partition("\n")[0] + "\n" for paste in PASTES)) + odd
    case = Case(None)
    for form in (*memory.FORMATS, *load.FORMATS, tasks.FORMAT, descriptors.FORMAT, packages.FORMAT):
        with suppress(Unrecognised):
            form.judge(case, output(text))
        assert not re.search(form.looks_like, odd, re.MULTILINE)
    assert [quote for finding in case.findings for quote in finding.evidence if odd[:9] in quote.quote] == []


def table_of(pids, state):
    rows = (f"{pid} 1 {state} 0 0.0 9000 700 app w{pid}.service /opt/worker\n" for pid in pids)
    return "PID PPID STAT NI %CPU RSS ELAPSED USER UNIT COMMAND\n" + "".join(rows)


def test_the_last_of_3000_processes_is_watched_too():
    looks = [f"/proc/{pid}/status:State:\t{'T' if pid == 3999 else 'S'} (...)\n" for pid in range(1000, 4000)]
    state = swept(
        [tasks.CHECK], {"ps -eww...": table_of(range(1000, 4000), "T"), "grep -sHE ^(State...": "".join(looks * 2)}
    )
    assert steps_of(state.open_findings) == ["kill -CONT 3999"]


def test_a_process_at_a_low_limit_is_found_behind_3000_with_more_files():
    outputs = {
        "ps -eww...": table_of(range(1000, 4001), "S"),
        "find /proc/[0-9]*/fd -mindepth 1 -maxdepth 1 2>/dev/null | cut -d/ -f3 | uniq -c | sort -rn": (
            "".join(f"200 {pid}\n" for pid in range(1000, 4000)) + "32 4000\n"
        ),
        "grep -sHE ^Max open files /proc/1000/...": "/proc/1000/limits:Max open files 1024 1024 files\n",
        "grep -sHE ^Max open files...": "/proc/4000/limits:Max open files 32 32 files\n",
    }
    state = swept([descriptors.CHECK], outputs)
    assert list(state.findings) == ["limit.files:w4000.service"]
    assert sum(read.command.count("/limits") for read in state.reads.values()) == 3001


def test_the_last_of_100_units_that_were_refused_a_fork_is_judged():
    groups = [f"/sys/fs/cgroup/system.slice/w{number}.service" for number in range(100)]
    outputs = {
        "grep -sHE ^max...": "".join(f"{group}/pids.events:max 3\n" for group in groups),
        "grep -sHE . /sys/fs/cgroup...": f"{groups[-1]}/pids.current:64\n{groups[-1]}/pids.max:64\n",
    }
    assert list(swept([tasks.CHECK], outputs).findings) == ["limit.pids:w99.service"]


def test_the_last_of_1000_homes_is_judged():
    outputs = {
        "cat /etc/passwd": "".join(f"u{number}:x:{number}:9::/home/u{number}:/bin/sh\n" for number in range(1000)),
        "stat -Lc...": "-rw-rw-rw- 666 u999:users 1 100 0 1790000000 /home/u999/.ssh/authorized_keys\n",
    }
    assert list(swept([logins.CHECK], outputs).findings) == ["mode.wrong:/home/u999/.ssh/authorized_keys"]
