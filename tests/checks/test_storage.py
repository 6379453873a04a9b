"""Properties of the storage and system parsers."""

import re
import time
import tomllib
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.cases import explained
from triage.checks import storage, system
from triage.checks.engine.thresholds import Thresholds
from triage.checks.storage.df import parse_df
from triage.checks.storage.fstab import mistake_in, parse_fstab
from triage.checks.storage.growth import parse_open_files
from triage.checks.system.files import parse_files
from triage.checks.system.mount_table import parse_listing, parse_mountinfo
from triage.checks.system.processes import parse_processes
from triage.core.events import Read

FILES = [Path(__file__).parent / "cases" / name for name in ("storage.toml", "system.toml")]
CASES = [case for path in FILES for case in tomllib.loads(path.read_text())["case"]]
PASTES = [case["paste"] for case in CASES if "paste" in case]
SAMPLES = PASTES + [it for case in CASES for it in case.get("outputs", {}).values() if isinstance(it, str)]


def output(text):
    return Read(command="tool", ran="tool", stdout=text, exit_code=0)


@st.composite
def damaged(draw):
    text = draw(st.sampled_from(SAMPLES))
    start = draw(st.integers(0, len(text)))
    return text[:start] + draw(st.text(max_size=6)) + text[start + draw(st.integers(0, 30)) :]


@given(damaged())
def test_damaged_output_yields_only_quotes_from_it(text):
    read = output(text)
    rows = [*parse_df(read), *parse_fstab(read), *parse_mountinfo(read), *parse_listing(read)]
    rows += [*parse_files(read).values(), *parse_processes(read).values()]
    assert all(line.quote in text for row in rows for line in row.evidence)
    assert all(it.line in text for it in parse_open_files(read))
    assert all(it.evidence for it in explained(text, "").findings)


@given(st.from_regex(r"/[a-z]{1,8}( [a-z0-9%]{1,5})?", fullmatch=True), st.integers(0, 100), st.sampled_from(" \n"))
def test_df_keeps_the_mount_point_and_the_share(target, percent, gap):
    text = f"Filesystem Size Used Avail Use% Mounted on\n/dev/mapper/vg-lv{gap}  20G 1.5G 18G {percent}% {target}\n"
    assert [(it.target, it.percent) for it in parse_df(output(text))] == [(target, percent)]


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        ("ext4 default 0 2", "ext4 defaults 0 2"),
        ("ext4 defaults,nofial 0 2", "ext4 defaults,nofail 0 2"),
        ("ext4\terror=remount-ro\t0 1", "ext4\terrors=remount-ro\t0 1"),
        ("ext4 defaults, noatime 0 2", "ext4 defaults,noatime 0 2"),
        ("EXT4 defaults 0 2", "ext4 defaults 0 2"),
        ("xsf defaults 0 0", "xfs defaults 0 0"),
        ("tmfs size=1g 0 0", "tmpfs size=1g 0 0"),
        ("tmpfs size=64MB 0 0", "tmpfs size=64M 0 0"),
        ("xfs 0 0", "xfs defaults 0 0"),
    ],
)
def test_an_fstab_line_is_corrected_to_a_sound_one(wrong, right):
    before, after = parse_fstab(output(f"src /data {wrong}\nsrc /data {right}\n"))
    assert mistake_in(before).corrected == after.line
    assert mistake_in(after) is None


@pytest.mark.parametrize("filler", ["a ", " ", "1 ", "/a ", ",", "\n", "1", "x on /", " REG 1"])
def test_a_long_odd_paste_is_judged_quickly(filler):
    text = "".join(paste.partition("\n")[0] + "\n" for paste in PASTES) + "a 1 " + filler * 20_000 + "x\n"
    started = time.process_time()
    for form in (*storage.FORMATS, *system.FORMATS):
        with suppress(ValueError, LookupError):
            form.judge(output(text), Thresholds())
        re.search(form.looks_like, text[-len(filler) * 20_000 - 6 :], re.MULTILINE)
    assert time.process_time() - started < 2
