"""What the PowerShell transport does beyond the contract, on PowerShell's build for Linux."""

import random
import re
import secrets
import time
from contextlib import closing, suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.powershell_transport import LocalPowerShell, read, write
from triage.core.errors import NeverSent, TargetError
from triage.core.gate.powershell.quoting import literal
from triage.core.gate.verdict import Opened
from triage.core.operations import RunCommand
from triage.core.transport import ReadRequest
from triage.core.word import Word
from triage.transports.capture import Capture
from triage.transports.powershell import link_channel
from triage.transports.powershell.link_channel import LinkChannel
from triage.transports.powershell.scripts import encoded, script

slow, exhaustive = pytest.mark.slow, pytest.mark.exhaustive


@pytest.fixture(scope="module")
def drive(tmp_path_factory):
    return tmp_path_factory.mktemp("drive")


@pytest.fixture(scope="module")
def transport(drive):
    with closing(LocalPowerShell(drive)) as transport:
        yield transport


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def a_hang():
    """A program with a child that never ends, and a way to tell whether that child runs."""
    seconds = f"999.{secrets.randbelow(10**9)}"

    def runs():
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if (process / "cmdline").read_bytes() == f"sleep\0{seconds}\0".encode():
                    return True
        return False

    return f"sh -c 'echo begun; sleep {seconds}; echo ended'", runs


class Scripted:
    def __init__(self, pieces):
        self._pieces = iter(pieces)

    def send(self, data):
        pass

    def receive(self, timeout):
        return next(self._pieces), b"#< CLIXML\r\n"


NOISE = st.sampled_from([b"", b"\xef\xbb\xbf", b"Welcome \x82", b"<Objs S=progress/>\r\n", b"\x1b[?25l", b"done\n"])


@given(
    st.lists(st.tuples(NOISE, st.text("abc+/= ", max_size=30), st.sampled_from(["\n", "\r\n", "\x1b[K\r\r\n"]))),
    st.integers(6, 40),
    st.data(),
)
def test_lines_are_found_among_noise_however_they_arrive_and_are_folded(lines, width, data):
    def folded(line, end):
        return "".join(line[start : start + width] + end for start in range(0, len(line), width)).encode()

    printed = b"".join(noise + folded(f"mark +{line};", end) for noise, line, end in lines) + b"mark done;\n"
    cuts = sorted(data.draw(st.lists(st.integers(0, len(printed)))))
    pieces = [printed[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
    channel = LinkChannel(Scripted(pieces), "mark", finishes=False)
    assert list(channel.run("", [], 60)) == [line for _, line, _ in lines]


def test_the_command_line_is_short_and_means_the_same_to_every_shell():
    words = link_channel.arguments(link_channel.new_mark())
    assert len(" ".join(words)) < 3000
    assert all(word.strip("-=").replace("+", "").replace("/", "").isalnum() for word in words)
    assert "$input" not in script("boot").lower()  # or PowerShell would read all of it before it begins


def test_no_script_has_syntax_that_windows_powershell_lacks():
    texts_and_comments = re.compile(r"""'[^']*'|"(?:`.|[^"`])*"|#.*""")
    only_in_seven = re.compile(
        r"(?i)\?\?|\?[.\[]| \? |&&|\|\||&$|^\s*\||\bclean \{|\b\d+(u[lys]?|[ysn])\b| -Parallel\b"
    )
    files = sorted(Path(link_channel.__file__).parents[2].rglob("*.ps1"))
    assert len(files) > 5
    for file in files:
        text = file.read_text(encoding="ascii")
        lines = texts_and_comments.sub("''", text).splitlines()
        assert (file.name, list(filter(only_in_seven.search, lines)), re.findall(r"`u\{", text)) == (file.name, [], [])


@slow
def test_text_is_kept_both_ways_and_cut_as_on_linux(transport, drive):
    rng = random.Random(1)
    for size, cap in ((50, 1000), (3000, 1000), (3000, 301), (60_000, 20_000)):
        text = "".join(rng.choices("ab é日😀'’$`\t\n", k=size)) + "\n"  # noqa: RUF001
        (drive / "text").write_text(text)
        expected = Capture(cap)
        expected.add(text.encode())
        for result in read(transport, "Get-Content text", literal(text[:-1]), cap=cap):
            assert (result.stdout, result.cut) == (expected.text(), expected.cut)


@slow
def test_nothing_is_cut_to_a_width_and_a_warning_does_not_spoil_json(transport):
    wide = "x" * 500
    row = f"[pscustomobject] @{{ A = '{wide}'; B = 1..9 }}"
    *shown, json = read(
        transport,
        row,
        f"{row} | Format-Table",
        f"{row} | Format-List",
        f"Set-Alias {wide} '{{1, 2, 3, 4, 5, 6, 7, 8, 9}}'; Get-Alias {wide}",  # its own table has fixed widths
        "Write-Warning odd; Write-Progress busy; 1 | ConvertTo-Json",
    )
    for result in shown:
        assert (wide in result.stdout, "8, 9}" in result.stdout, " \n" in result.stdout) == (True, True, False)
    assert (json.exit_code, json.stdout, json.stderr) == (0, "1\n", "WARNING: odd\n")


@slow
def test_a_read_leaves_nothing_to_the_next(transport, drive):
    first, second = read(
        transport,
        "$global:left = 1; function Get-Location { 'mine' }; Set-Location ..; sh -c 'echo odd >&2; exit 3'",
        '"$left$(Get-Location)"',
    )
    assert (first.exit_code, first.stderr) == (3, "odd\n")
    assert (second.exit_code, second.stdout) == (0, f"{drive}\n")


@slow
def test_a_tree_is_searched_for_secrets_and_a_path_that_cannot_be_followed_is_withheld(transport, drive):
    (drive / "tree/deep").mkdir(parents=True)
    (drive / "loop").symlink_to("loop")
    (drive / "tree/deep/round").symlink_to("..")
    tree, loop = (ReadRequest("'ran'", 30, opened=(Opened(Word(name), recursive=True),)) for name in ("tree", "loop"))
    clean, unknown = transport.run_reads([tree, loop])
    assert (clean.stdout, unknown.stdout, "could not check" in unknown.withheld) == ("ran\n", "", True)
    (drive / "tree/deep/.env").touch()
    assert transport.run_reads([tree])[0].withheld == f"That reaches {drive}/tree/deep/.env, which holds secrets."


@exhaustive
def test_whatever_hangs_is_ended_and_the_batch_goes_on(transport):
    program, runs = a_hang()
    hangs = [program, "'begun'; Start-Sleep 999", "'begun'; [Threading.Thread]::Sleep(-1)"]
    *hung, after = read(transport, *hangs, "$PID", timeout=4)
    assert [(result.timed_out, result.stdout) for result in hung] == [(True, "begun\n")] * 3
    assert (after.exit_code, runs()) == (0, False)


@exhaustive
def test_a_read_that_crashes_powershell_fails_alone(transport):
    results = read(transport, "'a'", "Stop-Process -Id $PID -Force", "'b'")
    assert [(result.exit_code, result.stdout) for result in results] == [(0, "a\n"), (137, ""), (0, "b\n")]


@exhaustive
def test_a_read_that_hoards_memory_is_ended(transport):
    (result,) = read(transport, '1..9999 | ForEach-Object { "$_" * 1MB } | Sort-Object', timeout=120)
    assert (result.exit_code, "MB of memory" in result.stderr) == (137, True)


@exhaustive
def test_a_lost_link_ends_the_read_and_its_powershell(transport):
    program, runs = a_hang()
    process = Path("/proc", read(transport, "$PID")[0].stdout.strip())
    lines = transport._run(script("supervise"), [encoded(script("command")), f"read 999 99 {encoded(program)} "])
    next(lines)
    eventually(runs)
    lines.close()
    eventually(lambda: not runs() and not process.exists())


@exhaustive
@pytest.mark.parametrize(
    ("step", "status", "printed"),
    [
        ("'a'; exit 7; 'b'", 7, "a\n"),
        ("'a'; exit; 'b'", 0, "a\n"),
        ("'a'; Get-Item no; 'b'", 1, "a\n"),
        ("'a'; 1..2 | ForEach-Object { Write-Error no; 'b' }", 1, "a\n"),
        ("'a'; frobnicate; 'b'", 127, "a\n"),
        ("'a' # why\nsh -c 'exit 4'\nsh -c 'echo b'", 4, "a\n"),
        ("sh -c 'exit 1'; if ($LASTEXITCODE -lt 8) { 'fine'; exit 0 }", 0, "fine\n"),
        ("sh -c 'echo odd >&2'; Get-Item no -ErrorAction SilentlyContinue; 'b'", 0, "b\n"),
        ("$answer = cat; sh -c 'cat; echo b'", 0, "b\n"),
        ("Read-Host sure; 'b'", 1, ""),
        ("$stdout = $outcome = $held = $screen = 1; @'\né\n'@\n'b'", 0, "é\nb\n"),
        ("'a'; if (", 1, ""),
        ('foreach ($status in 5, 0) { sh -c "echo $status; exit $status" }', 5, "5\n"),
        ("if (1) { try { sh -c 'exit 6'; 'b' } catch { 'c' } }; 'd'", 6, ""),
        ("sh -c 'exit 2' # unlike $LASTEXITCODE\nsh -c 'exit 0'", 2, ""),
        ("sh -c 'echo why; exit 3' | sh -c 'cat' | Sort-Object", 3, "why\n"),
        ("/bin/echo --% a\n'b'", 0, "a\nb\n"),
        ("function sh { process { 'mine' } }; sh", 0, "mine\n"),
        ('"a ""b"" $(/bin/echo c)"', 0, 'a "b" c\n'),
        ("Set-Content own.ps1 'sh -c false; ''b''; sh -c true'; ./own.ps1; 'c'", 0, "b\nc\n"),
        ("Set-Content bad.ps1 'exit 9'; ./bad.ps1; 'b'", 9, ""),
        ("sh -c false || sh -c 'echo b'", 0, "b\n"),
    ],
)
def test_a_step_stops_at_its_first_failure(transport, step, status, printed):
    result = write(transport, RunCommand(step))
    assert (result.exit_code, result.stdout) == (status, printed)


@exhaustive
def test_a_time_limit_ends_a_step_and_an_overrun_is_left_to_finish(transport, drive):
    program, runs = a_hang()
    assert (write(transport, RunCommand(program, time_limit=3)).exit_code, runs()) == (124, False)
    waits = "while (-not (Test-Path go)) { 'waiting'; Start-Sleep -Milliseconds 50 }; Add-Content done once"
    overrun = write(transport, RunCommand(waits), timeout=2)
    assert (overrun.exit_code, overrun.timed_out) == (None, True)
    time.sleep(6)  # for longer than a read would outlive its link
    (drive / "go").touch()
    eventually(lambda: (drive / "done").exists() and (drive / "done").read_text() == "once\n")


@exhaustive
def test_a_write_that_never_left_is_told_from_one_whose_outcome_is_unknown(transport, monkeypatch):
    lost = write(transport, RunCommand("Stop-Process -Id $PID -Force"))
    assert (lost.exit_code, lost.timed_out) == (None, False)
    monkeypatch.setattr("tests.support.powershell_transport.pwsh", lambda: Path("/bin/false"))
    with pytest.raises(NeverSent):
        write(transport, RunCommand("'a'"))


@exhaustive
def test_a_request_that_arrives_in_part_does_not_run(transport, drive):
    process = Path("/proc", read(transport, "$PID")[0].stdout.strip())

    def broken_off():
        yield "x" * 300_000
        raise TargetError("the link dropped")

    with pytest.raises(TargetError):
        list(transport._run(f"New-Item {drive}/ran", broken_off()))
    eventually(lambda: not process.exists())
    assert not (drive / "ran").exists()
