"""A kernel without the initramfs that it needs to find the root filesystem."""

from collections.abc import Sequence

from triage.checks.engine import Cause
from triage.checks.facts.kernels import Kernel
from triage.core.text import size_in_words


def other_sizes(kernel: Kernel, kernels: Sequence[Kernel]) -> list[int]:
    return [other.initramfs.size for other in kernels if other.initramfs and other is not kernel]


def defect_of(kernel: Kernel, kernels: Sequence[Kernel]) -> Cause | None:
    if not (image := kernel.initramfs):
        return Cause("its initramfs is missing from /boot", kernel.file.evidence)
    if image.size <= min(other_sizes(kernel, kernels), default=0) / 10:
        return Cause(f"its initramfs is truncated ({image.path}, {size_in_words(image.size)})", image.evidence)
    return None


def rebuild_command(kernel: Kernel, is_debian: bool) -> str:
    return f"`update-initramfs -c -k {kernel.version}`" if is_debian else f"`dracut -f --kver {kernel.version}`"
