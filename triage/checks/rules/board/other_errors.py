"""Errors in a kernel log that no sign knows: lines that sound like trouble, less what healthy machines print."""

import re
from collections.abc import Iterator, Sequence

from triage.checks.engine import Cause
from triage.checks.facts.kernel_log import KernelLine
from triage.checks.rulebook.kernel import KERNEL_OTHER_ERRORS
from triage.checks.signs.sign import Sign
from triage.core.models import Finding
from triage.core.regex import Regex
from triage.core.text import plural

_GRAVE = (
    r"fatal|corrupt\w*|hangs?|hung|stuck|panic|deadlock|unrecover\w+|uncorrect\w+|over-?current|overheat\w*|call trace"
    r"|(?-i:BUG|Xid|NMI received)|nobody cared|not accepting address|unable to enumerate|previous boot"
)
# A word within a name, a path or an option (errors=remount-ro, fail2ban, /var/log/error.log) says nothing.
_TROUBLE = Regex(
    rf"(?i)(?<![\w/.=-])(?:{_GRAVE}|errors?|fail(?:s|ed|ures?|ing)?|fault(?:s|ed|y)?|time ?outs?|timed out|dead"
    r"|stall(?:s|ed)?|crash(?:ed)?|abort(?:ed|ing)?|not respon\w+|unresponsive|giving up|overflow|exhausted"
    r"|out of memory|no space|unable to|bad (?:block|sector|crc|magic|checksum)|beyond end of device|degraded"
    r"|lost (?:interrupt|connection)|resetting|to become free|(?:is|index|table) full|(?-i:\w+_(?:FAULT|TIMEOUT)))"
    r"(?![\w/=-]|\.\w)|\b(?:error|err|errno)=-?[1-9]"
    # Filesystems and arrays are terse, so from them even mild words count.
    r"|^(?:XFS|EXT\d|BTRFS|F2FS|JBD|md[:/]).*\b(?:invalid|can't|cannot|could ?n.?t|bad|refus\w+|mismatch\w*)\b"
)
_HARMLESS = Regex(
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
    r"|^(?:ERST|HEST|cpufreq|mokvar|KHO|amd_pstate|intel_rapl\w*+):|GHES: Failed to enable"
    r"|pci_hp_register|Slot initialization|unhandled (?:rd|wr)msr|perfctr wrmsr|smb2_get_dfs_refer|flip_done timed out"
    r"|Unmaintained|Deprecated|blacklist: |Driver 'pcspkr'|Can't lookup blockdev|ECC (?:is )?disabled|No ECC support"
    r"|(?:error|err|rc|failed,) -19\b|perfctr msr|perf counter|mce: Unable to init|^EDAC \w++: .*not found|SEV: failed"
    r"|get diagnostic page|^pstore: .*compress|unpacking failed: Decoding|softreset failed \(device not|proc_thermal"
    r"|vmwgfx|commit wait timed out|multipath: error getting device|error adding target to table|systemd-ssh-generator"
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
_NEVER_NOISE = Regex(
    r"^(?:ata\d|sd \d|scsi|nvme|md\d*[:/]|raid|mmcblk|mpt|megaraid|aacraid|hpsa|blk_|Buffer|JBD|EXT\d|XFS|BTRFS|F2FS"
    rf"|bcache|drbd|zio |mce)|\[Hardware Error|\b(?i:{_GRAVE})\b"
)
_ONLY_AT_BOOT = Regex(
    r"Linux version \d|Command line: |\[Firmware Bug|SMBus|^x86/|^Spectre|CPU bug present|EISA|Fast TSC calibration"
    r"|^(?:ERST|i8042|integrity|mokvar|RETBleed): |TSC_DEADLINE|disabled by BIOS"
)
_BOOT_SECONDS = 90
_CLOCK = Regex(r"(?P<day>.{0,30}?)(?P<hours>\d\d):(?P<minutes>\d\d)(?::(?P<seconds>\d\d))?")


def sounds_wrong(text: str) -> bool:
    return bool(_TROUBLE.search(text)) and not _HARMLESS.search(text)


def other_errors(lines: Sequence[KernelLine], signs: Sequence[Sign]) -> Finding | None:
    """For a log in which no sign fired. A line that a sign has words for was found to be over, or harmless."""
    known = [re.compile(pattern) for sign in signs if not sign.near for pattern in sign.patterns]
    errors = [
        line
        for line, booting in zip(lines, _booting(lines), strict=True)
        if sounds_wrong(line.message)
        and (not booting or _NEVER_NOISE.search(line.message))
        and not any(pattern.search(line.message) for pattern in known)
    ]
    if not errors:
        return None
    sources = dict.fromkeys(word[0] for line in errors if (word := re.search(r"[A-Za-z][\w-]{0,30}", line.message)))
    evidence = [quote for line in (*errors[:3], *errors[-3:]) for quote in line.evidence]
    cause = Cause(evidence=evidence, detail=f"It has {plural(len(errors), 'such line')}.")
    return KERNEL_OTHER_ERRORS.finding("kernel", cause, sources=", ".join(list(sources)[:4]))


def _booting(lines: Sequence[KernelLine]) -> Iterator[bool]:
    """For each line. Where the stamps give the time of day, a boot is known by what it prints."""
    day, time = "", 0
    boot_day, boot_time = None, 0
    for line in lines:
        if clock := _CLOCK.match(line.printed.removesuffix(line.message)):
            day, time = clock["day"], int(clock["hours"]) * 3600 + int(clock["minutes"]) * 60
            time += int(clock["seconds"] or 0)
            if _ONLY_AT_BOOT.search(line.message):
                boot_day, boot_time = day, time
        if line.since_boot is not None:
            yield line.since_boot < _BOOT_SECONDS
        else:
            yield day == boot_day and 0 <= time - boot_time < _BOOT_SECONDS
