"""What the kernel says when an array, a pool, a volume or their controller is in trouble."""

from triage.checks.rulebook.arrays import (
    BTRFS_DEVICE_ERRORS,
    BTRFS_DEVICE_MISSING,
    LVM_THIN_FULL,
    RAID_CONTROLLER_FAULT,
    RAID_DEGRADED,
    RAID_FAILED,
    SAN_PATH_LOST,
    ZFS_DEVICE_ERRORS,
    ZFS_DOWN,
)
from triage.checks.signs.sign import MONTH, WEEK, Sign

SIGNS = (
    Sign(
        RAID_CONTROLLER_FAULT,
        (
            r"(mpt\dsas_cm\d+):? +(?:fault_state|SAS host is non-operational)",
            r"(megaraid_sas)\b.*(?:FW in FAULT state|[Kk]ill(?:ing)? (?:the )?adapter|Reset failed)",
            r"(hpsa|smartpqi|aacraid)\b.*(?:[Cc]ontroller lockup detected|controller is offline|Host adapter dead)",
            r"(aacraid)\b.*(?:SCSI hang|Host adapter reset request|BLINK LED)",
            r"(qla2xxx|lpfc)\b.*(?:ISP System Error|Adapter heartbeat failure|Adapter Hardware Error)",
        ),
        example="megaraid_sas 0000:18:00.0: FW in FAULT state",
        near_miss="megaraid_sas 0000:18:00.0: FW now in Ready state",
        fresh=WEEK,
        kept=MONTH,
    ),
    Sign(
        RAID_FAILED,
        (
            r"raid\d*:(md\w+): (?:Cannot continue operation|not enough operational|cannot start dirty degraded)",
            r"raid\d*:(md\w+): (?:read error not correctable|.*unrecoverable I/O read error|failed to run raid set)",
            r"raid\d+: (?:not enough operational \w+|cannot start dirty degraded array) for (md\w+)",
            r"raid\d+: failed to run raid set (md\w+)|md/raid0:(md\w+): Disk failure|md: (md\w+): .*array is broken",
            r"megaraid_sas .*VD (\w+/\w+) is now OFFLINE",
        ),
        example="md/raid:md1: not enough operational devices (2/4 failed)",
        near_miss="md/raid:md1: device sdb1 operational as raid disk 1",
        pasted_only=True,
    ),
    Sign(
        RAID_DEGRADED,
        (
            r"md/raid\d*:(md\w+): Disk failure on",
            r"md/raid\d*:(md\w+): (?:raid level \d+ )?active with (?P<working>\d+) out of (?!(?P=working) )",
            r"^raid\d+: Disk failure on|md: kicking non-fresh",
            r"raid set (md\w+) active with (?P<left>\d+) out of (?!(?P=left) )",
            r"megaraid_sas .*VD (\w+/\w+) is now (?:PARTIALLY )?DEGRADED|3w-\w+: (scsi\d+): AEN: .*(?i:degraded)",
        ),
        example="md/raid1:md0: active with 1 out of 2 mirrors",
        near_miss="md/raid1:md0: active with 2 out of 2 mirrors",
        subject="md",
        pasted_only=True,
        cleared_by=r"md: (md\w+): recovery done",
    ),
    Sign(
        ZFS_DOWN,
        (r"Pool '([^']+)' has encountered an uncorrectable I/O failure",),
        example="WARNING: Pool 'tank' has encountered an uncorrectable I/O failure",
        near_miss="WARNING: Pool 'tank' was suspended and is being resumed.",
        pasted_only=True,
    ),
    Sign(
        ZFS_DEVICE_ERRORS,
        (r"zio pool=(\S+) vdev=\S+ error=(?:5|52) ",),
        example="zio pool=tank vdev=/dev/sdb1 error=5 type=1",
        near_miss="zio pool=tank vdev=/dev/sdb1 error=95 type=5",
        pasted_only=True,
    ),
    Sign(
        BTRFS_DEVICE_ERRORS,
        (
            r"BTRFS.* bdev /dev/(\S+) errs: .*\b[1-9]",
            r"BTRFS.*(?:read error corrected|fixed up error).*dev /dev/([\w/-]+)",
        ),
        example="BTRFS info (device sdb1): bdev /dev/sdb1 errs: wr 0, rd 3",
        near_miss="BTRFS info (device sdb1): bdev /dev/sdb1 errs: wr 0, rd 0",
        pasted_only=True,
    ),
    Sign(
        BTRFS_DEVICE_MISSING,
        (r"BTRFS:? \w+ \(device ([\w-]+)[^)]{0,20}\): devid \d+ uuid \S+ is missing",),
        example="BTRFS warning (device sdb1): devid 2 uuid 6f1c2a90 is missing",
        near_miss="BTRFS info (device sdb1): devid 2 device path /dev/sdc1 changed",
        pasted_only=True,
    ),
    Sign(
        LVM_THIN_FULL,
        (r"thin: (\d+:\d+): switching pool to (?:out-of-data-space|read-only|fail)",),
        example="thin: 253:4: switching pool to out-of-data-space mode",
        near_miss="thin: 253:4: switching pool to write mode",
        pasted_only=True,
        cleared_by=r"thin: (\d+:\d+): switching pool to write mode",
    ),
    Sign(
        SAN_PATH_LOST,
        (r"multipath: .*Failing path (\d+:\d+)",),
        example="multipath: 253:2: Failing path 8:16.",
        near_miss="multipath: Failing path 8:16.\nmultipath: Reinstating path 8:16.",
        pasted_only=True,
        cleared_by=r"multipath: .*Reinstating path (\d+:\d+)",
    ),
    Sign(
        SAN_PATH_LOST,
        (r"(connection\d+:\d+): (?:detected conn error|ping timeout)",),
        example="connection1:0: detected conn error (1020)",
        near_miss="scsi host6: iSCSI Initiator over TCP/IP",
    ),
)
