"""The files to which services write their logs."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from triage.checks.engine import Reading, gather, lines_of, once, read
from triage.checks.facts.files import File, stat_files, stat_globs
from triage.checks.facts.open_files import OpenFile, parse_open_files
from triage.checks.facts.paths import is_plain, paths_in
from triage.checks.facts.services import Service, supervised_name
from triage.core.gate.secret_paths import is_secret
from triage.core.regex import Regex

_HELD = r"ls -lq /proc/[0-9]*/fd 2>/dev/null | grep -E '^/proc/|^l.w.*( [12] -> /[^d]|log|\.err|\.out)'"
_USUAL = "/var/log/*log /var/log/*/*log /var/log/*/*.err"
# These servers open a log for each line that they write, or leave it to another program.
_BY_CONVENTION = {
    "redis": r"/var/log/(?:redis|valkey|keydb)/.*",
    "php-fpm": r"/var/log/php.*",
    "postfix": r"/var/log/(?:mail\.?|postfix\.)log",
    "haproxy": r"/var/log/haproxy.*",
}
_SETTINGS = {
    "redis": "grep -hsE '^logfile ' /etc/redis/*.conf /etc/valkey/*.conf /etc/redis.conf",
    "php-fpm": r"grep -hsE '^(php_(admin_)?value.)?error_log' /etc/php/*/fpm/php.ini /etc/php/*/fpm/conf.d/*.ini "
    "/etc/php/*/fpm/pool.d/*.conf /etc/php.ini /etc/php-fpm.d/*.conf",
    "supervisor": r"grep -hsE '^\[program:|^std(out|err)_logfile *=' /etc/supervisor/conf.d/* /etc/supervisord.d/* "
    "/etc/supervisor/supervisord.conf /etc/supervisord.conf",
}
_OF_PHP_SITES = (
    "/var/www/*/storage/logs/*.log /var/www/*/var/log/*.log /var/www/*/wp-content/debug.log /srv/*/storage/logs/*.log"
)
_OF_A_PROGRAM = Regex(r"/([^/]+?)-std(?:out|err)---supervisor-")
_COLLECTORS = ("rsyslogd", "syslog-ng", "syslogd", "systemd-journald", "auditd", "conmon", "dockerd")
_IN_A_LOG_FOLDER = Regex(r"/(?:logs?|pg_log)/")
_NAMED_A_LOG = Regex(r"(?:[._-]log|\.err|\.out)(?:\.1|\.txt|\.json)?$")
# A store's own data, and the logs that hold every statement.
_DATA = Regex(
    r"/(?:pg_wal|pg_xlog|wal|journal|binlog|appendonlydir)/|/(?:\d++|tc|ddl_recovery[\w-]*+|mysql|[\w-]*(?:slow|general|query))\.log$"
    r"|/(?:ib_logfile|aria_log|[bw]tmp|lastlog|faillog|tallylog)[^/]*+$|(?:bin|binlog)\.\w++$|\.(?:aof|rdb|db|sqlite3?|gz|lock|pid|idx)$|-(?:wal|shm)$"
)


def log_files(services: Sequence[Service]) -> Reading[dict[str, list[File]]]:
    """By the name of the service. A file in a container is named through /proc."""
    listing, usual, configured = yield from gather(
        read(_HELD, about="open files"), stat_globs(_USUAL), _configured(services)
    )
    owners = _holders(services, once([listing], parse_open_files, listing))
    for service in services:
        for path in _in_arguments(service):
            owners.setdefault(path, service.name)
    owners |= {path: supervised_name(named[1]) for path in owners if (named := _OF_A_PROGRAM.search(path))}
    owners |= configured
    owners = dict(_by_convention(services, list(usual.values()))) | owners
    copies = {
        re.sub(r":[^:]++(?=:)|[-_]\d++$", "", service.name): service.name for service in services if service.supervised
    }
    owners = {path: copies.get(owner, owner) for path, owner in owners.items()}  # of a program in a group, or numbered
    wanted = [path for path in owners if is_plain(path) and not _DATA.search(path) and not is_secret(path)]
    files = usual | (yield from stat_files(path for path in wanted if path not in usual))
    found: dict[str, list[File]] = {}
    for path in wanted:
        if path in files and files[path].is_regular and files[path].size:
            found.setdefault(owners[path], []).append(files[path])
    return found


def _holders(services: Sequence[Service], held: Sequence[OpenFile]) -> dict[str, str]:
    writers = {
        process.pid: service for service in services for process in service.processes if process.name not in _COLLECTORS
    }
    owners = {}
    for file in held:
        if (service := writers.get(file.pid)) and _is_a_log(file) and not file.path.endswith(" (deleted)"):
            root = f"/proc/{service.processes[0].pid}/root" if service.container else ""
            owners[root + file.path] = service.name
    return owners


def _is_a_log(file: OpenFile) -> bool:
    if file.link.endswith(("/1", "/2")) or _IN_A_LOG_FOLDER.search(file.path):
        return True
    # A store's log of changes is named like a log of messages, but lies with its data.
    return bool(_NAMED_A_LOG.search(file.path)) and not file.path.startswith(("/var/lib/", "/data/"))


def _in_arguments(service: Service) -> list[str]:
    """A program that watches logs is given them too, so an option or a redirection must say that it writes."""
    pattern = r"(?i)(?:-[\w.-]{0,30}(?:log|error|output)[\w.-]{0,30}[= ]|>>? ?)(/[\w@+./-]++)"
    named = [] if service.container else re.findall(pattern, service.processes[0].command)
    return list(filter(_NAMED_A_LOG.search, named))


def _configured(services: Sequence[Service]) -> Reading[dict[str, str]]:
    owners: dict[str, str] = {}
    for software, service in {service.software: service for service in services if not service.container}.items():
        if software not in _SETTINGS:
            continue
        owner = service.name
        for line in lines_of((yield from read(_SETTINGS[software], about=f"where {software} logs")).seen):
            if program := re.match(r"\[program:(.*)\]", line):
                owner = supervised_name(program[1])
            owners |= {path: owner for path in paths_in(line) if not path.startswith("/dev/")}
        if software == "php-fpm":
            owners |= dict.fromkeys((yield from stat_globs(_OF_PHP_SITES)), service.name)
    return owners


def _by_convention(services: Sequence[Service], files: Sequence[File]) -> Iterator[tuple[str, str]]:
    """The path and the service, for each file that its software, its name or its owner gives to one."""
    local = [service for service in services if not service.container]
    by_software = {
        _BY_CONVENTION[service.software]: service.name for service in local if service.software in _BY_CONVENTION
    }
    by_stem = {service.name.removesuffix(".service").rpartition(":")[2]: service.name for service in local}
    accounts = Counter(user for service in local for user in {process.user for process in service.processes})
    by_user = {service.main.user: service.name for service in local if accounts[service.main.user] == 1}
    for file in files:
        folder, name = posixpath.basename(posixpath.dirname(file.path)), posixpath.basename(file.path)
        stem = re.split(r"\.|[-_](?:std)?(?:err|out)", name)[0]
        claims = [name for pattern, name in by_software.items() if re.fullmatch(pattern, file.path)]
        claims += [by_stem[key] for key in (f"{folder}-{stem}", stem, folder) if key in by_stem]
        if file.owner in by_user and file.owner not in ("root", "syslog"):
            claims.append(by_user[file.owner])
        if claims:
            yield file.path, claims[0]
