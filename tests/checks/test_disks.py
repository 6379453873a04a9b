"""Properties of the parsers for disks and booting, and hosts with very many mounts or files."""

import re
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.cases import CASES, explained, output, steps_of, swept
from triage.checks.facts.block_ids import parse_blkid
from triage.checks.facts.boot_menu import parse_menu
from triage.checks.facts.files import parse_files
from triage.checks.facts.fstab import FSTAB, parse_fstab, parse_pasted_fstab
from triage.checks.facts.mounts import parse_mounts
from triage.checks.facts.open_files import parse_lsof, parse_open_files
from triage.checks.facts.space import parse_df
from triage.checks.facts.texts import Text, parse_excerpts
from triage.checks.repairs.fstab_lines import mistake_in
from triage.checks.rules import disks

OURS = [case for name, case in CASES.items() if name.startswith(("storage:", "offline:"))]
PASTES = [case["paste"] for case in OURS if "paste" in case]
SAMPLES = PASTES + [text for case in OURS for text in case.get("outputs", {}).values() if isinstance(text, str)]
DF = "Filesystem 1024-blocks Used Available Capacity Mounted on\n"


@st.composite
def damaged(draw):
    text = draw(st.sampled_from(SAMPLES))
    start = draw(st.integers(0, len(text)))
    return text[:start] + draw(st.text(max_size=6)) + text[start + draw(st.integers(0, 30)) :]


@given(damaged())
def test_damaged_output_yields_only_quotes_from_it(text):
    read = output(text)
    rows = [*parse_df(read), *parse_mounts(read).seen.values(), *parse_blkid(read).all, *parse_lsof(read)]
    rows += [*parse_fstab(Text(FSTAB, read)), *parse_pasted_fstab(read), *parse_open_files(read)]
    rows += parse_files(read).values()
    assert all(line.quote in text for row in rows for line in row.evidence)
    assert all(finding.evidence for finding in explained(text).findings)


MENU_WORDS = st.sampled_from(["linux", "initrd", "options", "root=", "/", "@", "'", "1.5", "### BEGIN", "\r", "$", ""])


@given(st.lists(st.lists(MENU_WORDS | st.text(max_size=4), max_size=6).map(" ".join), max_size=8))
def test_a_boot_menu_quotes_only_what_was_printed(lines):
    for prefix in ("/boot/grub/grub.cfg:", "/efi/loader/entries/a.conf:"):
        text = "\n".join(prefix + line for line in lines)
        for entry in parse_menu(parse_excerpts(output(text))):
            named = filter(None, (entry.kernel, *entry.initrds, entry.root))
            assert all(proof.quote in text for name in named for proof in entry.evidence[name])
            assert all(place.startswith("/") for place in entry.places(entry.kernel))


@given(st.from_regex(r"/[a-z]{1,8}( [a-z0-9%]{1,5})?", fullmatch=True), st.integers(0, 100), st.sampled_from(" \n"))
def test_df_keeps_the_mount_point_and_the_share(target, percent, gap):
    text = f"Filesystem Size Used Avail Use% Mounted on\n/dev/mapper/vg-lv{gap}  20G 1.5G 18G {percent}% {target}\n"
    assert [(usage.target, usage.percent) for usage in parse_df(output(text))] == [(target, percent)]


# In each, the last row is the sick one.
FULL = {
    "df -h": """\
Filesystem      Size  Used Avail Use% Mounted on
/dev/sda1        20G  2.0G   18G  10% /
/dev/sdb1        50G   50G     0 100% /data""",
    "df -PT": """\
Filesystem Type 1024-blocks Used Available Capacity Mounted on
tmpfs tmpfs 8143260 0 8143260 0% /dev/shm
/dev/mapper/vg-data ext4 51290592 51290000 592 100% /var/lib/data""",
    "df -i": """\
Filesystem Inodes IUsed IFree IUse% Mounted on
/dev/sda1 655360 70000 585360 11% /
tmpfs 131072 131072 0 100% /system""",
}
STOPPED = {
    "mount": "/dev/sda1 on / type ext4 (rw,relatime)\n/dev/sdb1 on /data type ext4 (ro,relatime,errors=remount-ro)",
    "cat /proc/mounts": "/dev/sda1 / ext4 rw,relatime 0 0\n/dev/sdb1 /data ext4 rw,relatime,emergency_ro 0 0",
    "cat /proc/self/mountinfo": "21 1 8:1 / / rw - ext4 /dev/sda1 rw\n23 21 8:17 / /data rw - ext4 /dev/sdb1 ro,noacl",
    "findmnt": "TARGET SOURCE FSTYPE OPTIONS\n/ /dev/sda1 xfs rw,relatime\n`-/data /dev/sdb1 xfs ro,relatime",
}
MISSPELT = {
    "cat /etc/fstab": "# disks\nUUID=5d1c0a52-7e0b / ext4 defaults 0 1\nLABEL=data /data ext4 noatime,nofial 0 2",
    "tail /etc/fstab": "/dev/sda1 / ext4 errors=remount-ro 0 1\ntmpfs /cache tmpfs nosuid,size=2GB",
}
SICK = FULL | STOPPED | MISSPELT
QUOTING = st.sampled_from(["", "> ", ">> "])


def pasted(lines, quoting, command):
    return explained("".join(f"{quoting}{line}\n" for line in lines), command)


def is_clean(explanation):
    return not explanation.findings and not explanation.unrecognised


@pytest.mark.parametrize("command", SICK)
@given(width=st.integers(1, 80), at_spaces=st.booleans(), quoting=QUOTING, named=st.booleans())
def test_a_sick_table_that_is_wrapped_at_any_width_is_never_clean(command, width, at_spaces, quoting, named):
    lines = []
    for line in SICK[command].splitlines():
        lines += textwrap.wrap(line, width) if at_spaces else re.findall(f".{{1,{width}}}", line)
    assert not is_clean(pasted(lines, quoting, command if named else ""))


@pytest.mark.parametrize("command", SICK)
def test_a_sick_table_that_is_cut_short_anywhere_in_its_sick_row_is_never_clean(command):
    *above, row = SICK[command].splitlines()
    for length in range(1, len(row)):
        if command in MISSPELT and re.search(r"\b(?:noatime|nofia?|nosuid|size|size=2G?)$", row[:length]):
            continue  # what is left is a whole line of fstab
        for lines in ([*above, row[:length]], [line[:length] for line in (*above, row)]):
            assert not is_clean(pasted(lines, "", command)), lines
            assert not is_clean(pasted(lines, "> ", "")), lines


@pytest.mark.parametrize("command", FULL | STOPPED)
def test_a_row_that_is_broken_at_any_column_keeps_its_level(command):
    *above, row = SICK[command].splitlines()
    for column in range(1, len(row)):
        findings = pasted([*above, row[:column], row[column:]], "", "").findings
        assert [finding.level for finding in findings] == ["urgent" if command in FULL else "emergency"], column


@pytest.mark.parametrize("figures", ["   20G 2G 18G 10% /data", "   ext4 20G 2G 18G 10% /data"])
def test_a_device_on_a_line_of_its_own_is_no_piece_of_a_row(figures):
    assert is_clean(pasted([DF.strip(), "/dev/mapper/long-name", figures], "", "df"))


@pytest.mark.parametrize("line", ["tmpfs /dev/shm tmpfs defaults", "LABEL=data /data ext4 rw,noatime"])
def test_a_line_of_fstab_needs_no_figures_at_its_end(line):
    assert is_clean(pasted([line], "", "cat /etc/fstab"))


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
    before, after = parse_fstab(Text(FSTAB, output(f"a /data {wrong}\nb /data {right}\n")))
    (edit,) = mistake_in(before).fix.steps
    assert (edit.old, edit.new) == (f"a /data {wrong}", f"a /data {right}")
    assert mistake_in(after) is None


@pytest.mark.parametrize("filler", ["a ", " ", "1 ", "/a ", ",", "\n", "1", "x on /", " REG 1", "> ", "1 /\n"])
def test_a_long_odd_paste_is_not_called_clean(filler):
    assert not is_clean(explained(f"{DF}a 1 {filler * 2_000}x\n", "df"))


def crowded_host(count):
    """As many container mounts as disks, all in fstab, and the last of them full."""
    layers = ":".join(f"/var/lib/docker/overlay2/l/{layer:026}" for layer in range(30))
    table, fstab, rows = ["21 1 8:1 / / rw - ext4 /dev/sda1 rw"], [], ["/dev/sda1 1000 100 900 10% /"]
    for number in range(count):
        table.append(f"9 21 0:{number} / /var/lib/docker/overlay2/{number} rw - overlay overlay rw,lowerdir={layers}")
        table.append(f"9 21 9:{number} / /data/{number} rw - tmpfs tmpfs rw")
        fstab.append(f"tmpfs /data/{number} tmpfs size=8m 0 0")
        rows.append(f"tmpfs 1000 {'1000 0 100%' if number == count - 1 else '100 900 10%'} /data/{number}")
    outputs = {"cat /proc/self/mountinfo": table, "cat /etc/fstab": fstab, "df -Pk ...": [DF, *rows]}
    return {command: "\n".join(lines) + "\n" for command, lines in outputs.items()}


def test_among_500_mounts_the_full_one_is_found_and_none_is_missed():
    few, many = swept(disks.CHECKS, crowded_host(5)), swept(disks.CHECKS, crowded_host(500))
    assert list(many.findings) == ["disk.full:/data/499"]
    assert len(many.reads) <= len(few.reads) + 4


STAT = "stat -Lc %A %a %U:%G %h %s %b %Y %n"


def steps_for_a_full_root(outputs):
    host = {
        "cat /proc/self/mountinfo": "21 1 8:1 / / rw - ext4 /dev/sda1 rw\n",
        "df -Pk /": f"{DF}/dev/sda1 40000000 40000000 0 100% /\n",
    }
    return steps_of(swept(disks.CHECKS, host | outputs).open_findings)


def filled_by(folder):
    return {
        "du -axk ...": f"40000000\t/\n39000000\t{folder}\n",
        f"{STAT} / ...": f"drwxr-xr-x 755 root:root 1 100 0 1790000000 {folder}\n",
    }


def test_millions_of_expired_files_are_measured_in_part_and_still_deleted():
    find = "find /srv/cache -xdev -type f"
    outputs = {
        f"{find} | head -n 200": "/srv/cache/a\n",
        f"{find} -mmin +43200 -printf '%k\\n' | head -n 200000": "4\n" * 200_000,
    }
    assert steps_for_a_full_root(filled_by("/srv/cache") | outputs) == [f"{find} -mmin +43200 -delete"]


def test_a_journal_that_fills_the_disk_is_cut_to_a_quarter():
    steps = steps_for_a_full_root(filled_by("/var/log/journal"))
    assert steps == ["journalctl --rotate", "journalctl --vacuum-size=9750000K"]


def test_small_old_files_that_use_up_the_inodes_of_tmp_are_deleted():
    find = "find /tmp -xdev -type f"
    outputs = {
        "df -Pk /": f"{DF}/dev/sda1 1000 100 900 10% /\n",
        "df -Pi /": "Filesystem Inodes IUsed IFree IUse% Mounted on\n/dev/sda1 90000 90000 0 100% /\n",
        "du --inodes ...": "90000\t/\n80000\t/tmp\n",
        f"{find} | head -n 200": "/tmp/a\n",
        f"{find} -size -64k -mmin +10080 | wc -l": "70000\n",
    }
    assert steps_for_a_full_root(outputs) == [f"{find} -size -64k -mmin +10080 -delete"]


def test_no_kernel_is_removed_unless_the_running_one_is_known():
    outputs = CASES["lab: boot: old kernels fill /boot"]["outputs"]
    blind = {command: text for command, text in outputs.items() if "osrelease" not in command}
    state = swept(disks.CHECKS[:1], blind)
    assert "old kernels" in state.findings["disk.full:/boot"].title
    assert steps_of(state.open_findings) == []


EMPTIED = ["readlink /proc/700/fd/9 | grep -xF '/var/log/a.log (deleted)'", "truncate -s 0 /proc/700/fd/9"]


@pytest.mark.parametrize(
    ("path", "unit", "programs", "steps"),
    [
        ("/var/log/a.log", "nginx", ["nginx"], ["systemctl kill --kill-who=main --signal=USR1 nginx.service"]),
        ("/var/log/a.log", "supervisor", ["nginx", "supervisord"], EMPTIED),
        ("/var/log/a.log", "shop", ["basketd"], EMPTIED),
        ("/var/tmp/spill", "shop", ["render"], ["systemctl restart shop.service"]),
        ("/var/tmp/spill", "shop", ["render", "postgres"], []),
    ],
)
def test_a_deleted_file_is_freed_by_the_gentlest_means(path, unit, programs, steps):
    rows = [f"{pid} 1 S 0 0.0 900 900 root {unit}.service /bin/{name}\n" for pid, name in enumerate(programs, 700)]
    outputs = {
        "ps -eww...": "PID PPID STAT NI %CPU RSS ELAPSED USER UNIT COMMAND\n" + "".join(rows),
        "ls -lq ...": f"/proc/700/fd:\nl-wx------ 1 root root 64 Sep 21 10:00 9 -> {path} (deleted)\n",
        f"{STAT} /proc/700/fd/9...": "-rw-r--r-- 644 root:root 0 8589934592 16777216 1790000000 /proc/700/fd/9\n",
    }
    assert steps_for_a_full_root(outputs) == steps


def test_of_very_many_full_filesystems_all_are_reported_and_twenty_are_searched():
    outputs = crowded_host(30)
    outputs["df -Pk ..."] = outputs["df -Pk ..."].replace("100 900 10% /data", "990 10 99% /data")
    state = swept(disks.CHECKS, outputs)
    searched = [read.command.split()[2] for read in state.reads.values() if read.command.startswith("du ")]
    assert (len(state.findings), len(searched), searched[0]) == (30, 20, "/data/29")
