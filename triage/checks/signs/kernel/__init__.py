"""The signs in the kernel's log."""

from triage.checks.signs.kernel import arrays, board, drives, filesystems, network_cards, software

HARDWARE_SIGNS = (*drives.SIGNS, *filesystems.SIGNS, *arrays.SIGNS, *board.SIGNS, *network_cards.SIGNS)
SOFTWARE_SIGNS = software.SIGNS
SIGNS = (*HARDWARE_SIGNS, *SOFTWARE_SIGNS)
