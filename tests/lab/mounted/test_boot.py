"""A mounted system's kernels, boot menu and last boot."""

import os
from pathlib import Path

import pytest

from tests.support import vm
from tests.support.lab import Lab, run
from tests.support.mounted import GONE, WHOLE, diagnosed, repaired, write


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


@pytest.mark.lab
@pytest.mark.exhaustive
def test_a_missing_initramfs_is_rebuilt_in_a_chroot(mounts):
    root = mounts.overlay(vm.PACKAGES)
    assert diagnosed(root)[0] == {}
    (image,) = root.glob("boot/initrd.img-*")
    image.unlink()
    write(root, {"etc/initramfs-tools/conf.d/quick": "MODULES=list\n"})
    repaired(root, "--accept-no-rollback")
    assert "init" in run("chroot", root, "lsinitramfs", f"/boot/{image.name}").split()


class Stoppable(Lab):
    def stop(self):
        self.sh("journalctl --sync")
        self._power_off()

    def _power_off(self):
        if self._machine.poll() is None:
            super()._power_off()


@pytest.mark.lab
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
