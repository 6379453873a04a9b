"""Kinds of symptom: the words in which people tell each, and the output that is worth asking for."""

from collections.abc import Iterator
from dataclasses import dataclass

from triage.interview.language import MACHINE, NOT, Phrase, fold, has, pattern


@dataclass(frozen=True)
class Request:
    command: str  # a read that the gate allows; a {name} in it is the one that the person gave
    about: str
    answered_by: tuple[str, ...]  # formats of output
    after: str = ""  # a request that must have been answered first


@dataclass(frozen=True)
class Kind:
    words: str
    requests: tuple[str, ...]


_LOGS = ("a log", "a service's journal", "nginx's error log")
REQUESTS = {
    "space": Request("df -h", "disk space", ("df",)),
    "inodes": Request("df -i", "inodes", ("df -i",), after="space"),
    "load": Request("top -b -n 1 | head -n 20", "the load", ("top", "uptime", "vmstat")),
    "memory": Request("free -m", "memory", ("free", "/proc/meminfo", "top")),
    "units": Request("systemctl --failed --no-pager", "failed services", ("systemctl list-units",)),
    "unit": Request("systemctl status {name} --no-pager -l", "the state of {name}", ("systemctl status",)),
    "web": Request("curl -sSI http://localhost/", "the site's answer", ("a network client",)),
    "links": Request("ip addr", "network links", ("ip",)),
    "journal": Request("journalctl -p err -b -n 50 --no-pager", "recent errors", _LOGS),
    "kernel": Request("dmesg | tail -n 50", "the kernel's log", ("dmesg",)),
    "drive": Request("smartctl -a /dev/{name}", "the health of {name}", ("smartctl",)),
    "arrays": Request("cat /proc/mdstat", "software RAID", ("/proc/mdstat", "mdadm --detail")),
    "pools": Request("zpool status", "ZFS pools", ("zpool status",)),
    "clock": Request("timedatectl", "the clock", ("timedatectl", "chronyc tracking")),
    "containers": Request("docker ps -a", "containers", ("docker ps",)),
    "mail": Request("mailq", "the mail queue", ("mailq",)),
    "sensors": Request("sensors", "temperatures and fans", ("sensors", "ipmitool sdr")),
    # These follow a finding, whose subject is the name.
    "largest": Request("du -xh --max-depth=3 {name} | sort -h | tail -n 20", "what fills {name}", ("du",)),
    "most_files": Request("du -x --inodes {name} | sort -n | tail -n 20", "what holds the files on {name}", ("du",)),
}
FOLLOW_UPS = {"disk.full": "largest", "disk.inodes": "most_files", "unit.failed": "unit", "unit.crash_loop": "unit"}
OF_ANY_RUNNING_MACHINE = ("units", "space", "kernel")

UNITS = (
    r"nginx|apache2|httpd|haproxy|caddy|mysqld?|mariadb|postgresql|redis|mongod|docker|sshd|crond?|postfix|dovecot"
    r"|php-fpm|tomcat|elasticsearch|rabbitmq-server|named|jenkins|gitlab|samba|smbd|[a-z][\w@-]{0,60}\.service"
)
_STORE = r"(?:dis[kc]s?|drives?|ssd|hdd|partitions?|file ?systems?|volumes?|storage|root|fs|device)"
_NEAR = r"[^.;\n]{0,40}?"
# The more particular kinds come first, and so do their requests.
KINDS = {
    "space": Kind(
        rf"(?:{_STORE}|(?<!\w)/[\w/-]{{0,80}}){_NEAR}\b(?:full|fill\w+|maxed|(?:9\d|100) ?(?:%|percent))"
        rf"|(?:full|fill\w+|eating|hogging){_NEAR}(?:\b{_STORE}|space|(?<!\w)/\w*)|enospc|quota|inodes?"
        r"|(?:no|out of|low on|enough|insufficient|free|short (?:of|on)) (?:\w+ ){0,2}(?:space|room|dis[kc]|storage)"
        r"|dis[kc] ?(?:space|usage)|(?:space|room|[kmg]b|bytes) (?:left|free)|space is|df|storage (?:alert|warning)"
        r"|(?:9\d|100) ?% (?:full|used|on /\w*)",
        ("space", "inodes"),
    ),
    "array": Kind(r"raid\d*|mdadm|mdstat|md\d+|array|mirror", ("arrays", "kernel")),
    "pool": Kind(r"zfs|zpool", ("pools",)),
    "drive": Kind(
        rf"smart(?:d|ctl)?|sectors?|bad blocks?|sd[a-z]\d?|nvme\d\w*|{_STORE}{_NEAR}\b(?:fail|dying|error|bad)\w*"
        rf"|(?:failing|dying|bad) (?:hard )?{_STORE}",
        ("drive", "kernel"),
    ),
    "filesystem": Kind(r"read[- ]?only|i/o errors?|input/output|corrupt\w*|dmesg|kernel", ("kernel",)),
    "memory": Kind(r"memory|ram|oom\w*|swap(?:ping)?|killed", ("memory", "kernel")),
    "slow": Kind(
        r"slow\w*|sluggish|lag\w*|crawl\w*|(?<!n't )(?<!not )(?<!to )load|cpu|performance|takes? (?:\w+ )?(?:ages"
        r"|forever|long|minutes)"
        r"|treacle|molasses|overloaded|iowait",
        ("load", "memory", "space"),
    ),
    "clock": Kind(r"clock|ntp|chrony|(?:time|date) is (?:\w+ )?(?:wrong|off)|wrong (?:time|date)", ("clock",)),
    "container": Kind(r"docker|containers?", ("containers",)),
    "service": Kind(
        rf"{UNITS}|services?|daemons?|systemd|systemctl|units? fail\w+|failed units?|apache|postgres|database|db|php"
        r"|app|application|api|backend|worker|program|process(?:es)?|jobs?|backups?"
        r"|connections? refused|too many connections",
        ("unit", "units", "journal"),
    ),
    "web": Kind(
        r"(?:web ?)?sites?|web ?(?:server|shop)|(?:web ?)?pages?|https?|50[0234]|40[34]|bad gateway|certificate"
        r"|tls|ssl",
        ("units", "web", "journal"),
    ),
    "mail": Kind(r"e?-?mails?|smtp", ("mail", "journal")),
    "network": Kind(
        r"network\w*|internet|dns|ethernet|wi-?fi|packets?|connect\w+|interface|nic|eth\d|dhcp|gateway|vpn|lan"
        r"|ip address|resolv\w+|link",
        ("links", "kernel"),
    ),
    "heat": Kind(r"overheat\w*|temperatures?|throttl\w+", ("sensors", "kernel")),
    "logs": Kind(
        r"(?:sys)?logs?(?! ?[io]n\b(?! (?:the|my|/)))|logfiles?|journal\w*|segfaults?|exceptions?|tracebacks?"
        r"|errors|warnings",
        ("journal", "kernel"),
    ),
}
_DENIED_THROUGHOUT = rf"\b{NOT} (?:\w+ )?(?:full|slow)$"
_WORKS = (
    r"\b(?:i (?:can|could) (?:still )?(?:log ?[io]n|ssh|type)|logged in|(?:boots|starts|runs) (?:up )?(?:fine|ok)"
    rf"|have a shell|(?:it|{MACHINE})(?:'s| is) (?:up|running))\b"
)
_FAILS_TO = rf"(?:{NOT}|fail(?:s|ed|ing)? to|refus\w+ to|unable to|stopped) (?:even |fully )?"
_ITSELF = rf"(?<!on the )(?<!on this )(?<!on my ){MACHINE}"
_IT = rf"(?:^|[,.;] |\b(?:it|{_ITSELF}|thing|now|and)(?:'s)? )(?:(?:is|has|was|just|still|now|does|will|seems) )*"
_DEAD = (
    rf"{_FAILS_TO}(?:(?:re)?boot|post(?! \w)|power|(?:turn|switch)\w* on)"
    rf"|{_IT}(?:{_FAILS_TO}(?:start(?! (?:the|my|our|any) )|wake|come (?:up|on|back))"
    r"|dead(?! slow)|stays off|died|bricked|lifeless|(?:shuts?|turns?|switch\w+|powers?"
    r"|cuts?) (?:itself )?(?:off|down|out))"
    r"|\b(?:no (?:post|boot|life)|boot ?loop\w*|bios|uefi|grub|(?:power|on) (?:button|switch)|nothing happens"
    r"|(?:stuck|hangs?|freezes|stops) (?:at|on|during|in) (?:\w+ ){0,3}(?:boot\w*|logo|splash|start\w*))\b"
)
_OF_THE_MACHINE = rf"{_FAILS_TO}(?:boot|post|power|turn)|\b{MACHINE} (?:is |has )?(?:{_FAILS_TO}|dead|died|stuck)"
_PROGRAMS = {"service", "container", "web", "mail"}
_NAMES = {"unit": (rf"\b(?:{UNITS})\b", ""), "drive": (r"\b(?:sd[a-z](?=\d?\b)|nvme\d+n\d)", "sda")}


def kinds_in(text: str) -> list[str]:
    """The kinds of trouble that the text tells of, each of which shows that the machine runs."""
    folded = fold(text)
    return [name for name, kind in KINDS.items() if _tells_of(rf"(?<!\w)(?:{kind.words})(?!\w)", folded)]


def runs(text: str) -> bool | None:
    """Whether the text says in so many words that the machine runs, or that it does not. None if it says neither."""
    folded = fold(text)
    if _tells_of(_DEAD, folded, may_be_denied=False):
        # In "nginx died and won't start", it is not the machine that does not start.
        is_the_machine = has(_OF_THE_MACHINE, folded) or _PROGRAMS.isdisjoint(kinds_in(text))
        return False if is_the_machine else None
    return True if _tells_of(_WORKS, folded) else None


def requests_for(text: str) -> Iterator[str]:
    """Each as `request` or `request:name`."""
    for request in (request for kind in kinds_in(text) for request in KINDS[kind].requests):
        if request not in _NAMES:
            yield request
            continue
        names, usual = _NAMES[request]
        if name := next(iter(pattern(names).findall(fold(text))), usual):
            yield f"{request}:{name}"


def _tells_of(source: str, folded: str, *, may_be_denied: bool = True) -> bool:
    for found in pattern(source).finditer(folded):
        phrase = Phrase.at(folded, *found.span())
        # "No network" is a complaint, while "no errors" and "not slow" rule something out.
        is_a_fault_word = has(r"error|warning|slow|full|corrupt|overheat", found[0])
        denied = may_be_denied and is_a_fault_word and (phrase.denied or has(_DENIED_THROUGHOUT, found[0]))
        if not (denied or phrase.elsewhere):
            return True
    return False
