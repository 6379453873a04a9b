"""Tells a line that sounds like trouble from what healthy machines print, where no sign knows the line."""

import re

_GRAVE = (
    r"fatal|corrupt\w*|hangs?|hung|stuck|panic|deadlock|unrecover\w+|uncorrect\w+|over-?current|overheat\w*|call trace"
    r"|(?-i:BUG|Xid|NMI received)|nobody cared|not accepting address|unable to enumerate|previous boot"
)
# A word within a name, a path or an option (errors=remount-ro, fail2ban, /var/log/error.log) says nothing.
_TROUBLE = re.compile(
    rf"(?i)(?<![\w/.=-])(?:{_GRAVE}|errors?|fail(?:s|ed|ures?|ing)?|fault(?:s|ed|y)?|time ?outs?|timed out|dead"
    r"|stall(?:s|ed)?|crash(?:ed)?|abort(?:ed|ing)?|not respon\w+|unresponsive|giving up|overflow|exhausted"
    r"|out of memory|no space|unable to|bad (?:block|sector|crc|magic|checksum)|beyond end of device|degraded"
    r"|lost (?:interrupt|connection)|resetting|to become free|(?:is|index|table) full|(?-i:\w+_(?:FAULT|TIMEOUT)))"
    r"(?![\w/=-]|\.\w)|\b(?:error|err|errno)=-?[1-9]"
    # Filesystems and arrays are terse, so from them even mild words count.
    r"|^(?:XFS|EXT\d|BTRFS|F2FS|JBD|md[:/]).*\b(?:invalid|can't|cannot|could ?n.?t|bad|refus\w+|mismatch\w*)\b"
)
_HARMLESS = re.compile(
    # Words that deny or only describe a failure.
    r"(?i)\b(?:no|0|without|non-fatal|corrected) (?:\w+ )?(?:errors?|fail)|errors?:? 0\b|harmless|ignor|not an error"
    r"|errors? (?:report|record ser|handl|inject|recovery|detection|correction|logging|collector)|command line:"
    r"|timeout(?: is| of| set to| to|:)? ?\(?\d+ ?(?:m?s\b|sec|min|$)|(?:set\w*|default) (?:\w+ )?timeout"
    r"|fail.?(?:over|safe)|corruption (?:check|every)|for (?:low memory )?corruption|crash (?:dump|kernel|report)"
    r"|\bcorrupt 0\b|registered (?:with|panic)|already registered|drm panic|not properly unmounted|GPT errors"
    r"|couldn't mount as ext|does not have a valid|invalid raid superblock magic|invalid superblock checksum on"
    # Firmware that is untidy, and features that a machine does not have.
    r"|^(?:acpi|\[Firmware|pnp|tpm|ima:|integrity|efi|x86/|tsc:|DMAR: \[Firm|PCI: |Spec[tu]|i8042|SELinux|ipmi_si: Un)"
    r"|firmware(?::| load| file| patch)|(?:load|request|find|get)\w* (?:\S+ ){0,2}firmware|regulatory|_OSC\b|X\.509"
    r"|\bprobe\b|not supported|unsupported|falling back|fallback|verification failed|failed to (?:assign|reserve)"
    r"|\bBAR \d|bridge window|can't claim|SMBus|Unable to (?:locate|read current time|end grace)|link speed/duplex"
    # Desktop parts, empty drives, and commands that a drive is free to refuse.
    r"|^(?:Bluetooth|snd|hdaudio|sof-|hid|input|psmouse|uvc|i2c|ucsi|wl\w+:|floppy|WSL|misc dxg)|host log message"
    r"|\b(?:fd|sr|loop|nbd)\d|\drpmb|\bisofs|cdrom|Illegal Request|Invalid (?:field|command op)|Medium not present"
    r"|DISCARD|WRITE.(?:SAME|ZEROES)|Asking for cache|(?:Read|Get) (?:log|NCQ)|failed to (?:resume link|enable AA)"
    r"|(?:Synchronize Cache\(10\)|Stop Unit) failed|hostbyte=DID_OK|Key : Recovered Error|_GTF|filtered out"
    # What programs and people do.
    r"|^(?:audit|kauditd|systemd|overlayfs|cgroup|traps: |pam_)|\bIN=\S* OUT=|segfault at|uncleanly shut down"
    r"|(?:password|publickey) for |\[preauth\]|kex_exchange|User initiated|COMMAND="
)
# While a machine boots, drivers try what may not be there. Only grave words, and the parts that hold data, count then.
NEVER_NOISE = re.compile(
    r"^(?:ata\d|sd \d|scsi|nvme|md\d*[:/]|raid|mmcblk|mpt|megaraid|aacraid|hpsa|blk_|Buffer|JBD|EXT\d|XFS|BTRFS|F2FS"
    rf"|bcache|drbd|zio |mce)|\[Hardware Error|\b(?i:{_GRAVE})\b"
)
ONLY_AT_BOOT = re.compile(r"Linux version \d|Command line: |\[Firmware Bug|SMBus|^x86/|^Spectre|CPU bug present|EISA")


def sounds_wrong(text: str) -> bool:
    return bool(_TROUBLE.search(text)) and not _HARMLESS.search(text)
