"""What the kernel says when a filesystem is damaged, or will not mount."""

from triage.checks.rulebook.disks import FS_READ_ONLY
from triage.checks.rulebook.kernel import FS_CORRUPT, FS_MOUNT_FAILED, FS_NEEDS_CHECK
from triage.checks.signs.sign import DAY, FOREVER, Sign

_EXT = r"EXT[234]-fs"
_XFS = r"XFS \(([\w-]+)\): "
_BTRFS = r"BTRFS:? \w+ \(device ([\w-]+)[^)]{0,20}\)"
_MOUNTED_AGAIN = rf"{_EXT} \(([\w-]+)\): mounted filesystem|{_XFS}Ending clean mount"

SIGNS = (
    Sign(
        FS_READ_ONLY,
        (
            rf"{_EXT} \(([\w-]+)\): (?:error: r|R)emounting filesystem read-only",
            r"Aborting journal on device (dm-\d+|\w+)",
            rf"{_XFS}.*(?:Shutting down filesystem|has been shut down|xfs_log_force: error)",
            rf"{_BTRFS}(?:: forced readonly|: Transaction aborted| in \w+:\d+: errno=)|BTRFS: Transaction aborted",
            rf"{_EXT} error \(device ([\w-]+)\).* Detected aborted journal",
            r"(?:FAT|exFAT|F2FS)-fs \(([\w-]+)\): (?:Filesystem has been set|Remounting filesystem) read-only",
            r"^Remounting filesystem read-only|File system (?:has been set|is now) read-only",
            r"Filesystem \"?([\w-]+)\"?: .*(?:Shutting down filesystem|xfs_log_force: error)",
            rf"{_XFS}xfs_do_force_shutdown|xfs_force_shutdown\(([\w-]+)",
            r"(?i:gfs2): fsid=(\S+): .*(?:about to withdraw|withdrawn)",
            r"bcachefs \(([\w-]+)\): .*emergency read.only|UBIFS .*\((ubi[\d:]+).*switched to read-only mode",
        ),
        example="EXT4-fs (sda2): Remounting filesystem read-only",
        near_miss="EXT4-fs (sda2): re-mounted. Opts: errors=remount-ro",
        subject="a device",
        fresh=FOREVER,
        kept=FOREVER,
        not_near="User initiated shutdown",
        cleared_by=_MOUNTED_AGAIN,
    ),
    Sign(
        FS_CORRUPT,
        (
            rf"{_EXT} error \(device ([\w-]+)\)",
            rf"{_XFS}(?:Metadata (?:corruption|CRC error)|Corruption (?:detected|of in-memory|warning)|Internal error"
            r"|Unmount and run xfs_repair|metadata I/O error|log mount/recovery failed)",
            rf"{_BTRFS}: unable to fixup",
            rf"{_EXT} \(([\w-]+)\): .*(?:descriptors corrupted|error loading journal|Data will be lost|bad geometry)",
            r"Filesystem \"?([\w-]+)\"?: (?:XFS internal error|[Cc]orrupt)|^XFS:? [Ii]nternal error",
            r"REISERFS (?:error|abort) \(device ([\w-]+)\)|OCFS2: ERROR \(device ([\w-]+)\)",
            r"(?:ex)?FAT-fs \(([\w-]+)\): error, ",
            r"F2FS-fs \(([\w-]+)\): .*(?:[Cc]orrupt|[Ii]nconsistent|run fsck)",
        ),
        example="XFS (vdb1): Metadata CRC error detected",
        near_miss="XFS (vdb1): Ending recovery (logdev: internal)",
        subject="a device",
        fresh=FOREVER,
        kept=FOREVER,
        cleared_by=_MOUNTED_AGAIN,
    ),
    # btrfs repairs what it has a second copy of. That is often true of its metadata (inode 0) and not of the files.
    Sign(
        FS_CORRUPT,
        (
            rf"{_BTRFS}: (?:corrupt (?:leaf|node)|parent transid verify failed|bad tree block)",
            r"^(?i:btrfs:? )?parent transid verify failed",
        ),
        example="BTRFS error (device sdc1): bad tree block start",
        near_miss="BTRFS error (device sdc1): bad tree block start\nread error corrected: ino 0 off 8",
        subject="a device",
        fresh=FOREVER,
        kept=FOREVER,
        not_near="read error corrected: ino 0 |fixed up error",
    ),
    Sign(
        FS_CORRUPT,
        (rf"{_BTRFS}: (?:csum failed|checksum error at logical)", r"^(?i:btrfs):? csum failed"),
        example="BTRFS warning (device sdb1): csum failed ino 300",
        near_miss="BTRFS warning (device sdb1): csum failed ino 300\nread error corrected: ino 300",
        subject="a device",
        fresh=FOREVER,
        kept=FOREVER,
        not_near="read error corrected: ino [1-9]|fixed up error",
    ),
    Sign(
        FS_MOUNT_FAILED,
        (
            rf"{_BTRFS}: open_ctree failed|(?i:btrfs): open_ctree failed",
            rf"{_XFS}(?:log mount failed|SB validate failed)",
            rf"{_XFS}(?:Invalid superblock magic|Filesystem has duplicate UUID|Failed to (?:read root|recover))",
            rf"{_EXT} \(([\w-]+)\): (?:VFS: Can't find ext|mount failed|Unrecognized mount option|no journal found)",
        ),
        example="XFS (sdb1): log mount failed",
        near_miss="XFS (sdb1): log mount failed\nXFS (sdb1): Ending clean mount",
        subject="a device",
        pasted_only=True,
        not_near=r"^(?:qnx4|ufs|hfs|FAT|ntfs|cramfs|MINIX|REISERFS)",  # os-prober tries every type on every partition
        cleared_by=_MOUNTED_AGAIN,
    ),
    Sign(
        FS_NEEDS_CHECK,
        (rf"{_EXT} \(([\w-]+)\): (?:error count|warning: mounting fs with errors)",),
        example="EXT4-fs (sda1): error count since last fsck: 4",
        near_miss="EXT4-fs (sda1): warning: maximal mount count reached",
        kept=2 * DAY,  # the kernel repeats it daily
    ),
)
