"""Drives, arrays, pools and volumes."""

from triage.checks.rules.drives import raid, raid_cards, smart, volumes, zfs

CHECKS = (smart.CHECK, raid.CHECK, raid_cards.CHECK, zfs.CHECK, volumes.CHECK)
