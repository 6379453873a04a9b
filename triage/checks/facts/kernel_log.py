"""The kernel's own words in dmesg, the journal or syslog, whatever stamps come before them."""

import re
from dataclasses import replace

from triage.checks.engine import Output, Reading, lines_of, read, read_all
from triage.checks.facts.files import in_container
from triage.checks.facts.log import Line, Log
from triage.core.regex import Regex
from triage.core.values import value_class

_ABOUT = "kernel log"
_MOST_LINES = 1500
# Firewalls and containers would push all else out.
_TAIL = f"grep -vE 'IN=.* OUT=|audit|veth|entered .* (state|mode)' | tail -n {_MOST_LINES}"
_JOURNAL = "journalctl -k -b -q -o short-monotonic --no-pager"

_LONGEST = 500  # of a line; it bounds the cost of every pattern
_MAIL_WIDTH = 78
_SYSLOG = Regex(r"(?:^|\s)(?:kernel(?:\[\d+\])?(?::| - - -)|kern\.[a-z]+:|\[kernel\])(?: +|$)")
_STAMP = Regex(
    r"(?:<\d{1,3}>|[a-z]{3,8} *:[a-z]{3,6} *: )?"
    r"(?:\[ *(?P<seconds>\d{1,10}\.\d{6})(?: *< *[\d.]+>)?\]"
    r"|\[(?:\w{2,4}\.? \w{3,5}\.? +\d\d? \d\d:\d\d:\d\d \d{4}(?: *< *[\d.]+>)?"
    r"|\w{3} ?\d\d? \d\d:\d\d| *[+<] *\d+\.\d{6}>?)\]"
    r"|\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d,\d{6}[+-]\d\d:?\d\d)(?: ?\[ *[TC]\d+\])? *"
)
_FOREIGN = Regex(
    r"(?:^|\d\d:\d\d\S{0,20} |\] )[\w.-]+ [\w./@()-]+\[\d+\]: "
    r"|^(?:\w{3} [ \d]\d |[\d-]{10}T)\d\d:\d\d\S{0,20} [\w.-]+ [\w./@()-]+: "
)
_JSON = Regex(r'"MESSAGE" ?: ?"((?>(?:[^"\\]|\\.){1,500}))|^ +MESSAGE=(.{1,500})')
_FROM_KERNEL = r"_TRANSPORT\W{1,5}kernel"
STAMPED = (
    r"\bkern(?:el(?:\[\d+\])?|\.[a-z]+): | \[kernel\] "
    r"|^.{0,20}\[[ +<]*+\d++\.\d{6}|^.{0,20}\[\w{2,4}\.? \w{3,5}\.? +\d\d? [\d:]{8} \d{4}"
    r"|^ *+\[\w{3} ?\d\d? \d\d:\d\d\]|T[\d:]{8},\d{6}[+-]|" + _FROM_KERNEL
)
# For output with no stamps at all, as from `dmesg -t`: how the kernel's commonest lines begin.
UNSTAMPED = (
    r"^ *+(?:ata\d+(?:\.\d+)?: |sd \d+:\d+:|nvme nvme\d|(?:EXT[234]-fs|XFS|BTRFS) [\w ]{0,9}\(|EDAC |mce: "
    r"|usb \d+-\d|Linux version \d|ACPI[: ]|pci(?:eport)? \d{4}:|nf_conntrack: |blk_update_request: |INFO: task "
    r"|md(?:/raid\d*)?:|(?:end_request|print_req_error): |Buffer I/O error|JBD2?: |BUG: |Kernel panic |Call Trace:"
    r"|raid\d+: |scsi[ \d]|mpt\w+: |\{\d+\}\[Hardware Error|\[Hardware Error|NETDEV WATCHDOG|rcu: |device-mapper: \w+: "
    r"|[\w-]+ [0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}\.\d[: ]"
    r"|(?:I/O|critical medium) error, dev |(?:Memory cgroup o|O)ut of memory: Kill|watchdog: BUG|nfs: server )"
    r"|^WARNING: Pool '|^Hardware event\. This is not a software error"
)


@value_class
class KernelLine(Line):
    stamped: bool = False  # whether it is surely the kernel's
    since_boot: float | None = None
    foreign: str = ""  # what another program said, in a journal; the message is then empty


def kernel_log() -> Reading[Log | None]:
    """Its tail, after any errors that came before that. None in a container from which the host keeps it."""
    dmesg, clock = yield from read_all(f"dmesg | {_TAIL}", "cat /proc/uptime", about=_ABOUT)
    seconds = re.match(r"\d+\.\d+", clock.seen)
    uptime = float(seconds[0]) if seconds else 0
    tail, only_errors = dmesg, "dmesg -l emerg,alert,crit,err"
    lines = parse_kernel_log(dmesg, uptime)
    if not lines:  # the journal may be open to this user, or may remember what was cleared
        tail, only_errors = (yield from read(f"{_JOURNAL} | {_TAIL}", about=_ABOUT)), f"{_JOURNAL} -p err"
        lines = [line for line in parse_kernel_log(tail, uptime) if line.stamped]
        if not lines and (dmesg.stderr or not dmesg.ok):
            if not dmesg.timed_out and (yield from in_container()):
                return None
            dmesg.command = "dmesg"  # the gap need not show the filters
            dmesg.mark_unanswered()
    if len(lines_of(tail.seen)) >= _MOST_LINES:
        errors = yield from read(only_errors, about=_ABOUT)
        if not errors.ok:  # BusyBox's dmesg cannot choose by level
            errors.mark_unanswered()
        in_tail = {line.printed for line in lines}
        lines = [line for line in parse_kernel_log(errors, uptime) if line.printed not in in_tail] + lines
    return Log("kernel", lines)


def parse_kernel_log(output: Output, uptime: float = 0) -> list[KernelLine]:
    """A log is free text, so no line counts as unparsed."""
    lines: list[KernelLine] = []
    has_fields = re.search(_FROM_KERNEL, output.seen) is not None  # as the journal's JSON and verbose forms do
    for text in output.seen.splitlines():
        printed = text.strip()[:_LONGEST]
        if field := _JSON.search(text):
            message = field[1] or field[2]
            lines.append(KernelLine(message, message, output, stamped=has_fields))
            continue
        is_another_field = has_fields and re.match(r'[{}"]|\w+=', printed)
        if not printed or printed.startswith("-- ") or is_another_field:
            continue
        line = _line_in(printed, output, uptime)
        if lines and not line.stamped and not line.foreign and _continues(lines[-1], text):
            last = lines[-1]
            lines[-1] = replace(last, message=f"{last.message} {printed}", printed=f"{last.printed} {printed}")
        else:
            lines.append(line)
    return lines


def _line_in(printed: str, output: Output, uptime: float) -> KernelLine:
    tag = _SYSLOG.search(printed[:120])
    message = printed[tag.end() :] if tag else printed
    inner, outer = _STAMP.match(message), _STAMP.match(printed)
    since_boot = next((float(stamp["seconds"]) for stamp in (inner, outer) if stamp and stamp["seconds"]), None)
    if not tag and (program := _FOREIGN.search(printed[:120])):
        return KernelLine("", printed, output, since_boot=since_boot, foreign=printed[program.end() :] or " ")
    if inner:
        message = message[inner.end() :]
    age = 0 if since_boot is None else max(uptime - since_boot, 0)
    return KernelLine(message, printed, output, age, stamped=bool(tag or inner), since_boot=since_boot)


def _continues(last: KernelLine, text: str) -> bool:
    """Whether a mail program has wrapped the last line, and this is the rest of it."""
    wrapped = last.stamped and len(last.printed) <= _MAIL_WIDTH < len(last.printed) + len(text.split()[0]) + 10
    return wrapped and len(text) <= _MAIL_WIDTH and not text[0].isspace() and not re.match(UNSTAMPED, text)
