"""What the kernel says when a drive is in trouble."""

from triage.checks.rulebook.drives import (
    DISK_COMMAND_ERRORS,
    DISK_IO_ERRORS,
    DISK_LINK_ERRORS,
    DISK_OFFLINE,
    DISK_RESETS,
    DISK_UNREADABLE,
)
from triage.checks.signs.sign import DAY, FOREVER, MONTH, WEEK, Sign

# Floppies, optical drives, loop and network devices give I/O errors whenever they are empty.
_DISK = (
    r"((?:sd|vd|xvd|hd|dasd)[a-z]{1,3}\d*|dm-\d+"
    r"|(?:nvme\d+(?:c\d+)?n|mmcblk|md|rbd|drbd|bcache|pmem|zd|cciss/c\d+d)\d+(?:p\d+)?)\b"
)
_ATA = r"\b(ata\d+)(?:\.\d+)?: "
_SD = r"\[(sd[a-z]+)\] "
_NOT_A_TRIM = r"(?!.*\((?:DISCARD|WRITE_ZEROES|WRITE_SAME)\))"
_PATH_LOST = r"multipath: .*Failing path"

SIGNS = (
    Sign(
        DISK_UNREADABLE,
        (
            rf"critical medium error, dev {_DISK}",
            rf"{_SD}.*(?:Medium Error|Unrecovered read error)",
            rf"{_ATA}error: \{{[A-Z ]* (?:UNC|AMNF) ",
            r"\b(hd[a-z]): .*\{ [\w ]*UncorrectableError",
            r"Current (sd[a-z]+): sense key:? Medium Error",
            rf"{_SD}.*Sense Key : 0x3 ",  # as kernels without the table of names print it
            r"(nvme\d+)\w*: .*(?:Unrecovered Read Error|\(sct 0x2 / sc 0x8[01]\))",
        ),
        example="critical medium error, dev sda, sector 4096",
        near_miss="critical medium error, dev sr0, sector 4096",
        fresh=MONTH,
        kept=FOREVER,
    ),
    Sign(
        DISK_UNREADABLE,
        (
            r"^(?:Sense Key : (?:Medium Error|0x3 )|Add(?:\.|itional) [Ss]ense: Unrecovered read)",
            r"Emask 0x\w+ \(media error\)",
        ),
        example="sd 1:0:0:0: [sdb]\nSense Key : Medium Error [current]",
        near_miss="sr 1:0:0:0: [sr0]\nSense Key : Medium Error [current]",
        subject="disk",
        near=r"\bsd[a-z]+\b|\bata\d",
        not_near=r"\bsr\d|cmd a0/",
    ),
    Sign(
        DISK_OFFLINE,
        (
            r"nvme (nvme\d+): (?:controller is down|Removing after probe failure|Disabling device after reset failure"
            r"|Device not ready; aborting (?:reset|initialisation))",
            r"nvme ([0-9a-f:.]{12}): .*(?:D3cold|D3hot) to D0.*inaccessible",
            rf"{_ATA}reset failed, giving up",
            rf"{_SD}.*FAILED Result: hostbyte=DID_(?:BAD_TARGET|NO_CONNECT)",
            rf"device offline error, dev {_DISK}",
            r"(?:sd|scsi) (\d+:\d+:\d+:\d+): (?:rejecting I/O to (?:offline|dead) device|(?:scsi: )?Device offlined)",
        ),
        example="nvme nvme1: controller is down; will reset",
        near_miss="nvme nvme1: resetting controller",
        fresh=WEEK,
        kept=FOREVER,
        not_near=_PATH_LOST,
    ),
    Sign(
        DISK_OFFLINE,
        (rf"(?:^|{_SD}.*)Result: hostbyte=(?:DID_BAD_TARGET|DID_NO_CONNECT|0x0[14]\b)",),  # older kernels' wording
        example="[sdc] Result: hostbyte=DID_NO_CONNECT",
        near_miss="[sdc] Stopping disk\n[sdc] Result: hostbyte=DID_NO_CONNECT",
        subject="a drive",
        fresh=WEEK,
        kept=FOREVER,
        near=_SD,
        not_near=rf"{_PATH_LOST}|Synchroniz|Stopping disk|Stop Unit|START_STOP",
    ),
    # A drive that is unplugged on purpose ends the same way, but with no errors before.
    Sign(
        DISK_OFFLINE,
        (rf"{_ATA}disabled?(?: device)?$", r"(nvme\d+n\d+|sd[a-z]+): detected capacity change from \d+ to 0$"),
        example="ata2.00: revalidation failed (errno=-5)\nata2.00: disabled",
        near_miss="ata2.00: disabled",
        fresh=WEEK,
        kept=FOREVER,
        near=r"(?:reset|RESET|revalidation) failed|failed to IDENTIFY|failed command|timeout, |I/O error, dev [sn]",
        not_near="ATAPI|DevExch|cmd a0/",
    ),
    Sign(
        DISK_IO_ERRORS,
        (
            rf"(?:I/O|critical (?:target|nexus|space allocation)|timeout|protection) error, dev {_DISK}{_NOT_A_TRIM}",
            rf" error, dev {_DISK}, sector \d+ op 0x0:\(READ\)",
            rf"Buffer I/O error on dev {_DISK}.*lost \w+ page write",
            rf"Buffer I/O error on (?:device|dev(?! dm-)) {_DISK}",
            rf"lost page write due to I/O error on {_DISK}",
            rf"\(device {_DISK}\): ext4_end_bio:\d+: I/O error",
            rf"(?:Detected IO errors while flushing file data on|error detected when updating journal \w+ for) {_DISK}",
            rf"{_DISK}\)?: (?:writeback error on|I/O error while writing superblock|previous I/O error to superblock)",
            r"(?:Read|Write)-error on (swap)-device",
            rf"{_SD}.*Sense Key : Hardware Error",
        ),
        example="I/O error, dev sdb, sector 2048 op 0x1:(WRITE)",
        near_miss="I/O error, dev sdb, sector 2048 op 0x3:(DISCARD)",
        fresh=WEEK,
        kept=MONTH,
        not_near=rf"{_PATH_LOST}|Medium not present|WRITE SAME failed|CDB: (?:Unmap|Write same)",
    ),
    Sign(
        DISK_IO_ERRORS,
        (r"I/O error, dev (dm-\d+)",),
        example="multipath: Failing path 8:16.\nI/O error, dev dm-2, sector 8",
        near_miss="multipath: Failing path 8:16.\nI/O error, dev sdb, sector 8",
        fresh=WEEK,
        kept=MONTH,
        near=_PATH_LOST,
    ),
    Sign(
        DISK_LINK_ERRORS,
        (
            rf"{_ATA}(?:SError: .*(?:BadCRC|10B8B|Handshk)|error: .*ICRC|.*interface fatal error)",
            rf"{_ATA}(?:limiting SATA link speed|COMRESET failed)",
        ),
        example="ata2: SError: { UnrecovData 10B8B BadCRC }",
        near_miss="ata2: SError: { PHYRdyChg 10B8B DevExch }",
        kept=WEEK,
        not_near="DevExch",  # a drive was plugged in or pulled
    ),
    Sign(
        DISK_LINK_ERRORS,
        (rf"{_ATA}hard resetting link",),
        example="ata2: hard resetting link",
        near_miss="ata2: SError: { DevExch }\nata2: hard resetting link",
        kept=WEEK,
        least=3,
        not_near="DevExch",
    ),
    Sign(
        DISK_COMMAND_ERRORS,
        (
            r"nvme (nvme\d+): I/O .*timeout, ",
            rf"{_SD}.*(?:timing out command|hostbyte=DID_TIME_OUT|uas_eh_abort_handler)",
            rf"{_SD}(?!.* failed: ).*(?:hostbyte=DID_(?:SOFT_ERROR|ERROR|RESET|ABORT)|Sense Key : Aborted Command)",
            rf"{_ATA}failed command: (?:READ|WRITE|FLUSH) (?!LOG)",
            r"(?:sd (\d+:\d+:\d+:\d+)|mpt\w+(?:: ioc\d+)?): attempting (?:task abort|device reset|target reset)",
            r"(mmcblk\d+): (?:error -\d+|timed out) (?:sending|transferring)",
        ),
        example="ata1.00: failed command: FLUSH CACHE EXT",
        near_miss="ata1.00: failed command: READ LOG DMA EXT",
        subject="a drive",
        kept=WEEK,
    ),
    Sign(
        DISK_COMMAND_ERRORS,
        (rf"{_ATA}exception Emask .* frozen",),
        example="ata2.00: exception Emask 0x0 action 0x6 frozen\nres 40/00 Emask 0x4 (timeout)",
        near_miss="ata2: exception Emask 0x10 action 0xe frozen",
        kept=WEEK,
        near=r"Emask 0x\w+ \(timeout\)",
    ),
    Sign(
        DISK_RESETS,
        (
            r"nvme (nvme\d+): I/O .*timeout, reset controller",
            r"(?:sd (\d+:\d+:\d+:\d+)|mpt\w+(?:: ioc\d+)?|scsi target\S+): attempting (?:device|target|bus|host) reset",
        ),
        example="nvme nvme1: I/O 12 QID 4 timeout, reset controller",
        near_miss="nvme nvme1: I/O 12 QID 4 timeout, completion polled",
        subject="a drive",
        fresh=DAY,
        kept=WEEK,
        least=2,
    ),
)
