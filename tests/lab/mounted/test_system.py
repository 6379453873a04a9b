"""A mounted system as a whole, its packages and its space."""

from pathlib import Path

import pytest

from tests.support.cli import triage_cli
from tests.support.lab import run
from tests.support.mounted import GONE, diagnosed, reads, repaired, state_of, write


@pytest.mark.lab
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


@pytest.mark.lab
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


@pytest.mark.lab
def test_a_full_disk_and_used_up_inodes_are_named_with_what_fills_them(mounts, root):
    small = mounts.at(root / "var", "-t", "tmpfs", "-o", "size=1m,nr_inodes=100", "tmpfs")
    assert diagnosed(root)[0] == {}
    write(small, {"log/app.log": "x" * 2**20, **{f"spool/mail/{number}": "" for number in range(94)}})
    findings = diagnosed(root)[0]
    assert findings.keys() == {"disk.full:/var", "disk.inodes:/var"}
    assert "/var/log/app.log" in findings["disk.full:/var"].title
    assert "/var/spool/mail" in findings["disk.inodes:/var"].title
