"""The kernels in /boot, each with its initramfs."""

import re
from collections.abc import Mapping

from triage.checks.facts.files import File
from triage.core.regex import Regex
from triage.core.values import value_class

_KERNEL = Regex(r"/boot/vmlinuz-(?!0-rescue)([\w.+~-]+)(?<!\.old)(?<!\.bak)")
_INITRAMFS = ("/boot/initrd.img-{}", "/boot/initramfs-{}.img", "/boot/initramfs-{}", "/boot/initrd-{}")


@value_class
class Kernel:
    version: str
    file: File
    initramfs: File | None


def kernels_among(files: Mapping[str, File]) -> list[Kernel]:
    """The oldest first."""
    kernels = []
    for path, file in files.items():
        if found := _KERNEL.fullmatch(path):
            images = (files.get(name.format(found[1])) for name in _INITRAMFS)
            kernels.append(Kernel(found[1], file, next(filter(None, images), None)))
    return sorted(kernels, key=lambda kernel: version_order(kernel.version))


def version_order(name: str) -> list[int]:
    without_machine_id = re.sub(r"[0-9a-f]{32}", "", name)
    return [int(number) for number in re.findall(r"\d{1,9}", without_machine_id)]
