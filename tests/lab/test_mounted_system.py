"""A system that is mounted and not running: its rules, its repair, and the wall around its root."""

import os
import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import lab as laboratory
from tests.support import vm
from tests.support.cases import swept
from tests.support.changes import carried_out, undo_of, undone
from tests.support.cli import triage_cli
from tests.support.lab import Lab, run
from tests.support.model import calls, edit, propose
from tests.support.sessions import driven
from triage.checks import legacy
from triage.checks.offline.last_boot import parse_journal
from triage.checks.offline.menu import parse_menu
from triage.checks.rules import offline
from triage.checks.system.files import parse_texts
from triage.core.events import Read
from triage.core.models import LocalTarget

GONE = "UUID=0badc0de-1111-4222-8333-444455556666"
OURS = ("fstab.", "boot.", "disk.", "packages.", "unit.")  # the hardware checks speak of whatever runs the tests
WHOLE = "x" * 4000
needs_root = pytest.mark.lab


def write(root, files):
    """A `Path` makes a link."""
    for name, content in files.items():
        place = root / name
        place.parent.mkdir(parents=True, exist_ok=True)
        place.symlink_to(content) if isinstance(content, Path) else place.write_text(content)
    return root


def state_of(folder):
    listing = "find . -printf '%p %y %m %U:%G %l\\n' -type f -exec md5sum {} + | sort"
    return run("sh", "-c", listing, cwd=folder)


def on(root):
    return ["--local", "--root", root, "--authorization", "It is a copy", "--capability", "EXECUTE_RW", "--json"]


def diagnosed(root):
    """The findings by key, and the reasons for what was not checked."""
    with driven(LocalTarget.here(str(root)), "It is a copy", brain="rules") as it:
        gaps = {gap.check: gap.reason for gap in it.report.not_checked}
        assert not [reason for reason in gaps.values() if "report this" in reason or "could not prove" in reason]
        return {key: finding for key, finding in it.state.findings.items() if key.startswith(OURS)}, gaps


def repaired(root, *flags):
    (waiting,) = triage_cli("run", *on(root)).json["remediations"]
    done = carried_out(waiting, *flags)
    assert done["status"] == "verified"
    return done


def reads(root, *commands):
    with driven(LocalTarget.here(str(root)), "It is a copy", brain="rules") as it:
        return it.driver._connect().read(*commands, purpose="test")


class Mounts(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder

    def at(self, place, *arguments):
        place.mkdir(parents=True, exist_ok=True)
        run("mount", *arguments, place)
        self.callback(run, "umount", "--lazy", place)
        return place

    def overlay(self, packages=laboratory.PACKAGES):
        upper, work = self.folder / "upper", self.folder / "work"
        upper.mkdir(), work.mkdir()
        layers = f"lowerdir={laboratory.image(packages)},upperdir={upper},workdir={work}"
        return self.at(self.folder / "root", "-t", "overlay", "-o", layers, "overlay")

    def disk(self, name, mkfs="mkfs.ext4 -q"):
        """A loop device, and its UUID as fstab would give it."""
        backing = self.folder / f"{name}.img"
        run("truncate", "-s", "16M", backing)
        run(*mkfs.split(), backing)
        device = run("losetup", "--find", "--show", backing).strip()
        self.callback(run, "losetup", "--detach", device)
        return device, "UUID=" + run("blkid", "-p", "-s", "UUID", "-o", "value", device).strip()


@pytest.fixture
def mounts(tmp_path):
    with Mounts(tmp_path) as stack:
        yield stack


@pytest.fixture
def root(tmp_path):
    return write(tmp_path / "sick root", {"etc/fstab": "tmpfs /tmp tmpfs defaults 0 0\n"})


@needs_root
def test_a_healthy_root_has_no_fault_and_diagnosis_neither_runs_nor_writes_anything_there(mounts, tmp_path):
    root = mounts.overlay()
    marker = f"#!/bin/sh\necho ran > {tmp_path}/marker; echo ran > /proc/self/cwd/marker\n"
    for name in ("cat", "grep", "stat", "df", "dpkg", "dpkg-query", "journalctl", "systemctl", "lsblk", "ls"):
        for place in (root / "usr/bin" / name, root / name):
            place.write_text(marker)
            place.chmod(0o755)
    before = state_of(tmp_path / "upper")
    findings, gaps = diagnosed(root)
    assert findings == {}
    assert {"kernels", "boot loader", "last boot"} <= gaps.keys()
    assert {"fstab", "packages"}.isdisjoint(gaps)
    listed, owner, unit, stray = reads(
        root, "/usr/bin/ls /", "dpkg -S /usr/sbin/nginx", "systemctl is-enabled ssh", "./ls"
    )
    assert "etc" in listed.stdout.split()
    assert (owner.stdout, unit.stdout, bool(stray.refusal)) == ("nginx: /usr/sbin/nginx\n", "enabled\n", True)
    assert state_of(tmp_path / "upper") == before
    assert not (tmp_path / "marker").exists()
    assert "Debian GNU/Linux 12" in triage_cli("report", "last").stdout


def test_what_a_bare_folder_does_not_show_is_unchecked(root):
    write(root, {"etc/fstab": f"{GONE} / ext4 defaults 0 1\n"})
    findings, gaps = diagnosed(root)
    assert findings == {}
    assert {f"{GONE}, for /", "space on /", "packages", "kernels", "boot loader", "last boot"} <= gaps.keys()


@needs_root
@pytest.mark.slow
def test_a_bad_fstab_is_diagnosed_repaired_and_undone_exactly(mounts):
    root = write(mounts.overlay(), {"etc/fstab": f"# data\n{GONE}\t/srv/data  ext4 defaults 0 2\n"})
    (root / "etc/fstab").chmod(0o640)
    before = state_of(root / "etc")
    done = repaired(root)
    assert (root / "etc/fstab").read_text() == f"# data\n{GONE}\t/srv/data  ext4 defaults,nofail 0 2\n"
    assert undone(done)
    assert state_of(root / "etc") == before


@needs_root
@pytest.mark.parametrize(
    ("line", "mended"),
    [
        ("tmpfs /scratch tmpfs defualts 0 0", "tmpfs /scratch tmpfs defaults 0 0"),
        ("tmpfs /scratch tmpfs rw, nosuid 0 0\r", "tmpfs /scratch tmpfs rw,nosuid 0 0\r"),
        ("LABEL=no\\040such /data xfs noatime 0 0", "LABEL=no\\040such /data xfs noatime,nofail 0 0"),
        ("/dev/mapper/gone-lv /data ext4 defaults", "/dev/mapper/gone-lv /data ext4 defaults,nofail"),
        ("/swapfile none swap sw 0 0", "/swapfile none swap sw,nofail 0 0"),
        ("/srv/gone /data none bind 0 0", "/srv/gone /data none bind,nofail 0 0"),
    ],
)
def test_a_bad_line_gets_the_smallest_edit(root, line, mended):
    write(root, {"etc/fstab": f"{line}\n"})
    repaired(root)
    assert (root / "etc/fstab").read_bytes().decode() == f"{mended}\n"


@needs_root
def test_lines_that_only_look_bad_are_spared_and_an_essential_mount_gets_no_nofail(root):
    lines = [
        f"{GONE} /a ext4 nofail 0 2",
        f"{GONE} /b ext4 noauto 0 2",
        "nas:/export /c nfs defaults 0 0",
        "/swapfile none swap sw 0 0",
        "/a/www /d none bind 0 0",
        "/dev/mapper/vault /e ext4 defaults 0 2",
        "proc /proc proc defaults 0 0",
        f"{GONE} /usr ext4 defaults 0 2",
    ]
    write(root, {"etc/fstab": "\n".join(lines), "swapfile": "x", "etc/crypttab": f"vault {GONE} none luks\n"})
    findings, gaps = diagnosed(root)
    assert {key: it.fix for key, it in findings.items()} == {"fstab.broken:/usr": None}
    assert {"/dev/mapper/vault, for /e", "/a/www, for /d"} <= gaps.keys()


@needs_root
@pytest.mark.slow
def test_fstab_and_root_are_compared_with_real_devices(mounts, tmp_path):
    (device, uuid), (_, data) = mounts.disk("system"), mounts.disk("data")
    root = mounts.at(tmp_path / "root", device)
    fstab = f"{uuid} / ext4 defaults 0 1\n{data} /data ext4 defaults 0 2\n"
    entry = {"boot/vmlinuz-6.1": WHOLE, "boot/loader/entries/a.conf": f"linux /vmlinuz-6.1\noptions root={uuid} ro\n"}
    write(root, {"etc/fstab": fstab, **entry})
    assert diagnosed(root)[0] == {}
    for right, wrong in ((uuid, GONE), (data, data[:-1] + "x"), (data, data.upper()), ("/data ext4", "/data xfs")):
        write(root, {"etc/fstab": fstab.replace(right, wrong)})
        repaired(root)
        assert (root / "etc/fstab").read_text() == fstab
    write(root, {"boot/loader/entries/a.conf": f"linux /vmlinuz-6.1\noptions root={GONE} ro\n"})
    ((key, finding),) = diagnosed(root)[0].items()
    assert (key, finding.level) == (f"boot.root:{GONE}", "urgent")
    assert uuid in finding.advice


def recorded(home, outputs, *, as_root=True):
    """For what a test cannot make: a panic, or a volume that every other test would see too."""
    checks = legacy.checks(offline.CHECKS, legacy.OFFLINE)
    assessed = swept(checks, outputs, root=as_root, mounted_at="/mnt").assessments[-1]
    return [it.key for it in assessed.findings], {it.check: it.reason for gaps in assessed.gaps.values() for it in gaps}


@pytest.mark.parametrize("kind", ["crypto_LUKS", "LVM2_member", "linux_raid_member"])
def test_a_device_that_may_be_out_of_sight_is_unchecked(home, kind):
    outputs = {"cat /etc/fstab": f"{GONE} /home ext4 defaults 0 2\n", "blkid ...": f'/dev/sda3: TYPE="{kind}"\n'}
    keys, gaps = recorded(home, outputs | {"lsblk ...": "/dev/sda\n"})
    assert (keys, "inside /dev/sda3" in gaps[f"{GONE}, for /home"]) == ([], True)
    opened = outputs | {"lsblk ...": "/dev/sda\n/dev/sda3\n"}
    assert recorded(home, opened)[0] == ["fstab.broken:/home"]
    keys, gaps = recorded(home, opened, as_root=False)
    assert (keys, "sudo" in gaps[f"{GONE}, for /home"]) == ([], True)


@pytest.mark.parametrize(
    ("lines", "keys"),
    [
        (["kernel: Kernel panic - not syncing: Fatal exception"], ["boot.panic:kernel"]),
        (["systemd[1]: Reached target Emergency Mode."], ["boot.emergency:last"]),
        (["systemd[1]: Reached target Emergency Mode.", "systemd[1]: Reached target Multi-User System."], []),
        (["systemd[1]: Dependency failed for /srv.", "systemd[1]: Started Emergency Shell."], ["boot.mount:/srv"]),
        (["systemd[1]: Failed to mount /srv.", "systemd[1]: Mounted /srv."], []),
        (["systemd[1]: a.service: Failed with result 'timeout'."], ["unit.failed:a.service"]),
        (["systemd[1]: Stopping A...", "systemd[1]: a.service: Failed with result 'timeout'."], []),
        (["systemd[812]: a.service: Failed with result 'exit-code'."], []),
    ],
)
def test_what_a_journal_tells(home, lines, keys):
    journal = "".join(f"1700000000.000001 web1 {it}\n" for it in lines)
    assert recorded(home, {"journalctl ...": journal})[0] == keys


def grub(*versions, top="/boot"):
    entry = "menuentry x {{\n\tlinux\t{0}/vmlinuz-{1} ro\n\tinitrd\t{0}/initrd.img-{1}\n}}\n"
    other = "### BEGIN /etc/grub.d/30_os-prober ###\n" + entry.format("/boot", "other")
    ours = "".join(entry.format(top, it) for it in versions)
    return {"boot/grub/grub.cfg": f"### BEGIN /etc/grub.d/10_linux ###\n{ours}{other}"}


def kernels(*versions):
    return {f"boot/{name}-{it}": WHOLE for it in versions for name in ("vmlinuz", "initrd.img")}


BLS = {"boot/efi/loader/entries/a.conf": "title A\r\ninitrd /id/6.9/initrd\r\nlinux /id/6.9/linux\r\n"}
LINKS = {f"boot/{it}-x": Path(f"/boot/{it}-6.9") for it in ("vmlinuz", "initrd.img")}
BOOTS = {
    "whole": (kernels("6.9", "6.10") | grub("6.10", "6.9"), {}),
    "on a partition": (kernels("6.9") | grub("6.9", top=""), {}),
    "on a subvolume": (kernels("6.9") | grub("6.9", top="/@rootfs/boot"), {}),
    "by an absolute link": (kernels("6.9") | grub("x") | LINKS, {}),
    "needs no initramfs": ({"boot/vmlinuz-6.9": WHOLE, "boot/grub/grub.cfg": "linux /vmlinuz-6.9 ro\n"}, {}),
    "whole BLS": (BLS | {"boot/efi/id/6.9/linux": WHOLE, "boot/efi/id/6.9/initrd": WHOLE}, {}),
    "BLS lacks initrd": (BLS | {"boot/efi/id/6.9/linux": WHOLE}, {"boot.entry:initrd": "urgent"}),
    "default kernel gone": (kernels("6.9") | grub("6.10", "6.9"), {"boot.entry:vmlinuz-6.10": "urgent"}),
    "old kernel gone": (kernels("6.10") | grub("6.10", "6.9"), {"boot.entry:vmlinuz-6.9": "routine"}),
    "no initramfs": (kernels("6.9") | {"boot/vmlinuz-6.10": WHOLE} | grub("6.10"), {"boot.initramfs:6.10": "urgent"}),
    "lone kernel": ({"boot/vmlinuz-6.10": WHOLE}, {"boot.initramfs:6.10": "urgent"}),
    "old one lacks it": (kernels("6.10") | {"boot/vmlinuz-6.9": WHOLE}, {"boot.initramfs:6.9": "routine"}),
    "truncated": (kernels("6.9", "6.10") | {"boot/initrd.img-6.10": "x"}, {"boot.initramfs:6.10": "urgent"}),
}  # fmt: skip


@pytest.mark.parametrize("name", BOOTS)
def test_kernels_and_the_boot_menu(root, name):
    files, expected = BOOTS[name]
    assert {key: it.level for key, it in diagnosed(write(root, files))[0].items()} == expected


def test_a_separate_boot_that_is_not_mounted_is_not_checked(root):
    write(root, {"etc/fstab": f"{GONE} /boot ext4 noauto 0 2\n", "boot/vmlinuz-5.0": WHOLE, **grub("6.9")})
    findings, gaps = diagnosed(root)
    assert findings == {}
    assert f"at {root}/boot" in gaps["kernels"]
    assert f"at {root}/boot" in gaps["boot loader"]


@needs_root
@pytest.mark.exhaustive
def test_a_missing_initramfs_is_rebuilt_in_a_chroot(mounts):
    root = mounts.overlay(vm.PACKAGES)
    assert diagnosed(root)[0] == {}
    (image,) = root.glob("boot/initrd.img-*")
    image.unlink()
    write(root, {"etc/initramfs-tools/conf.d/quick": "MODULES=list\n"})
    repaired(root, "--accept-no-rollback")
    assert "init" in run("chroot", root, "lsinitramfs", f"/boot/{image.name}").split()


@needs_root
@pytest.mark.slow
def test_an_interrupted_upgrade_is_finished_inside_the_root(mounts, tmp_path):
    root = mounts.overlay()
    control = "Package: shop\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: none\n"
    script = f"#!/bin/sh\nmkdir -p {tmp_path} && ls /proc/self/ > {tmp_path}/configured\n"
    package = write(root / "shop", {"DEBIAN/control": control, "DEBIAN/postinst": script})
    (package / "DEBIAN/postinst").chmod(0o755)
    run("chroot", root, "sh", "-c", "dpkg-deb -b /shop && dpkg --unpack /shop.deb")
    assert "shop" in diagnosed(root)[0]["packages.interrupted:dpkg"].title
    repaired(root, "--accept-no-rollback")
    assert "mountinfo" in Path(f"{root}{tmp_path}/configured").read_text()
    assert not (tmp_path / "configured").exists()
    assert f"{root}/proc" not in Path("/proc/self/mountinfo").read_text()


@needs_root
def test_a_full_disk_and_used_up_inodes_are_named_with_what_fills_them(mounts, root):
    small = mounts.at(root / "var", "-t", "tmpfs", "-o", "size=1m,nr_inodes=100", "tmpfs")
    assert diagnosed(root)[0] == {}
    write(small, {"log/app.log": "x" * 2**20, **{f"spool/mail/{number}": "" for number in range(94)}})
    findings = diagnosed(root)[0]
    assert findings.keys() == {"disk.full:/var", "disk.inodes:/var"}
    assert "/var/log/app.log" in findings["disk.full:/var"].title
    assert "/var/spool/mail" in findings["disk.inodes:/var"].title


class Stoppable(Lab):
    def stop(self):
        self.sh("journalctl --sync")
        self._power_off()

    def _power_off(self):
        if self._machine.poll() is None:
            super()._power_off()


@needs_root
@pytest.mark.slow
def test_the_last_boot_is_read_from_a_real_journal():
    with Stoppable() as lab:
        lab.sh("echo broken > /etc/nginx/conf.d/a.conf; ! systemctl restart nginx; rm /etc/nginx/conf.d/a.conf")
        lab.sh("systemctl start nginx; journalctl --sync")
        assert diagnosed(lab.root)[0] == {}
        lab.sh("! systemd-run --wait --unit=shop sh -c 'echo no database here; sleep 0.2; exit 3'")
        lab.sh("echo 'tmpfs /data tmpfs defualts 0 0' > /etc/fstab; systemctl daemon-reload")
        lab.sh("systemctl start local-fs.target", check=False)
        lab.wait_until("journalctl -b | grep 'Reached target.*Emergency'")
        lab.stop()
        findings = diagnosed(lab.root)[0]
        assert findings.keys() == {"fstab.broken:/data", "unit.failed:shop.service"}
        assert "emergency mode." in findings["fstab.broken:/data"].explanation.partition("As a result")[2]
        assert "no database here" in findings["unit.failed:shop.service"].explanation
        repaired(lab.root)
        os.utime(lab.root / "etc/fstab", (2**32, 2**32))
        after = diagnosed(lab.root)[0]["boot.mount:/data"]
        assert (after.level, "edited since" in after.explanation) == ("routine", True)


@pytest.fixture
def decoy(root, tmp_path):
    """A folder of the live system's, whose path exists in the root as well, with links that lead there."""
    live = write(tmp_path / "decoy", {"a.conf": "live\n", "live.conf": "live\n"})
    inside = {f"{str(live)[1:]}/a.conf": "inside\n", "etc/shadow": "root:hash\n"}
    links = {"srv/file": live / "a.conf", "srv/folder": live, "srv/up": Path("../" * 20 + str(live)[1:])}
    write(root, inside | links | {"opt/secret": Path("/etc/shadow"), "opt/etc": Path("/etc")})
    return live


def test_reads_stay_inside_the_root(root, decoy):
    inside = [
        *(f"cat {it}" for it in ("/srv/file", "srv/file", "/srv/up/a.conf", "/srv/*/*.conf", "< /srv/file")),
        *(f"cat {it}{decoy}/a.conf" for it in ("", "/../../../../..", "../../../../..", "/dev/..")),
        "grep -v ls /srv/file",
        "timeout 5 grep -rv find /srv/folder",
    ]
    names = ["ls /srv/folder", "ls -l /srv/folder/", "find -H /srv/folder", "du -aD /srv/up"]
    refused = ["grep -R i /srv", "find -L /srv", "ls -RL /srv", f"ls /proc/self/root{decoy}", f"ls /dev/.*{decoy}"]
    results = {it.command: it for it in reads(root, *inside, *names, *refused, "grep -H . /srv/file /srv/up/a.conf")}
    for command in inside:
        assert ("inside" in results[command].stdout, "live" in results[command].stdout) == (True, False), command
    for command in names:
        assert ("a.conf" in results[command].stdout, "live" in results[command].stdout) == (True, False), command
    assert [results[it].stdout for it in refused] == [""] * len(refused)
    assert results.popitem()[1].stdout == "/srv/file:inside\n/srv/up/a.conf:inside\n"


def test_no_server_is_given_the_roots_configuration_to_load(root):
    (result,) = reads(root, "nginx -t -c /etc/nginx/nginx.conf")
    assert "could load code" in result.stderr


def test_a_link_to_the_roots_secrets_is_withheld(root, decoy):
    commands = ["cat /opt/secret", "cat /opt/s*t", "cat /opt/etc/shadow", "grep -r root /opt/etc", "wc < /opt/secret"]
    for result in reads(root, *commands, f"cat '{root}/opt/secret'", "cat /proc/self/cwd/opt/secret"):
        assert (result.stdout, "secrets" in result.refusal + result.stderr or "live" in result.stderr) == ("", True)


@pytest.mark.parametrize("path", ["/srv/file", "/srv/up/a.conf", "/srv/folder/../decoy/a.conf"])
def test_an_edit_its_backup_and_its_undo_stay_inside_the_root(root, decoy, model, path):
    before = state_of(root), state_of(decoy)
    model.play(calls(propose(edit(path, "inside", "mended"), verify=f"grep mended {path}")))
    done = carried_out(triage_cli("run", *on(root)).json["remediations"][-1])
    assert (done["status"], Path(f"{root}{decoy}/a.conf").read_text()) == ("verified", "mended\n")
    assert state_of(decoy) == before[1]
    assert undone(done)
    assert (state_of(root), state_of(decoy)) == before


@needs_root
@pytest.mark.slow
def test_a_command_with_a_glob_is_run_backed_up_and_undone_inside_the_root(mounts, tmp_path, model):
    live = write(tmp_path / "decoy", {"a.conf": "live\n", "live.conf": "live\n"})
    root = write(mounts.overlay(), {f"{str(live)[1:]}/a.conf": "inside\n", "srv/folder": live})
    inside = Path(f"{root}{live}")
    before = state_of(inside), state_of(live)
    model.play(calls(propose("rm /srv/f*/*.conf", verify="ls /srv/folder/ | wc -l", expect="0")))
    done = carried_out(triage_cli("run", *on(root)).json["remediations"][-1])
    assert (done["status"], list(inside.iterdir()), state_of(live)) == ("verified", [], before[1])
    assert undone(done)
    assert (state_of(inside), state_of(live)) == before


@pytest.mark.parametrize("shown_first", [False, True])
def test_an_undo_does_not_follow_a_link_that_took_a_folders_place(root, tmp_path, model, shown_first):
    decoy = write(tmp_path / "decoy", {"a.conf": "new\n"})
    write(root, {"app/a.conf": "old\n"})
    model.play(calls(propose(edit("/app/a.conf", "old", "new"), verify="grep new /app/a.conf")))
    done = carried_out(triage_cli("run", *on(root)).json["remediations"][-1])
    undo = undo_of(done) if shown_first else None
    shutil.rmtree(root / "app")
    write(root, {"app": decoy})
    before = state_of(decoy)
    if shown_first:
        assert carried_out(undo)["status"] == "expired"
    else:
        assert "through a link" in triage_cli("rollback", done["id"]).stderr
    assert state_of(decoy) == before


WORDS = ["linux", "initrd", "options", "root=", "/", "@", "'", "1.5", "h", "systemd[1]:", "### BEGIN", "\r", "$", ""]


@given(st.lists(st.lists(st.sampled_from(WORDS) | st.text(max_size=4), max_size=6).map(" ".join), max_size=8))
def test_the_parsers_quote_only_what_was_printed(lines):
    for prefix in ("/boot/grub/grub.cfg:", "/efi/loader/entries/a.conf:", "1.0 "):
        output = Read(command="x", source="test", stdout="\n".join(prefix + it for it in lines))
        proofs = [it.evidence for it in parse_journal(output)]
        for entry in parse_menu(parse_texts(output)):
            proofs += [entry.evidence[it] for it in (entry.kernel, *entry.initrds, entry.root) if it]
            assert all(it.startswith("/") for it in entry.places(entry.kernel))
        assert all(it.quote in output.stdout for proof in proofs for it in proof)
