"""The files in which each service is set up."""

from collections.abc import Mapping, Sequence

from triage.checks.engine import Reading, command, gather, read_batched, unless_incomplete
from triage.checks.facts.files import stat_globs
from triage.checks.facts.paths import paths_in
from triage.checks.facts.services import Service
from triage.checks.facts.supervisor import defining_files, section_named
from triage.checks.facts.units import survey
from triage.core.regex import Regex

_USUAL = {
    "postgres": "/etc/postgresql/*/*/postgresql.conf /etc/postgresql/*/*/pg_hba.conf /var/lib/pgsql/data/*.conf",
    "mysql": "/etc/my.cnf /etc/my.cnf.d /etc/mysql/my.cnf /etc/mysql/*.d",
    "redis": "/etc/redis/*.conf /etc/valkey/*.conf /etc/redis.conf",
    "nginx": "/etc/nginx/nginx.conf /etc/nginx/conf.d /etc/nginx/sites-enabled",
    "apache": "/etc/apache2/apache2.conf /etc/apache2/sites-enabled /etc/httpd/conf/httpd.conf /etc/httpd/conf.d",
    "haproxy": "/etc/haproxy/haproxy.cfg",
    "php-fpm": "/etc/php/*/fpm/php.ini /etc/php/*/fpm/pool.d /etc/php.ini /etc/php-fpm.d",
    "postfix": "/etc/postfix/main.cf /etc/postfix/master.cf",
    "unbound": "/etc/unbound/unbound.conf /etc/unbound/*.d",
    "fail2ban": "/etc/fail2ban/jail.local /etc/fail2ban/jail.d",
    "supervisor": "/etc/supervisor/supervisord.conf /etc/supervisor/conf.d /etc/supervisord.conf /etc/supervisord.d",
}
_SETTINGS_FILE = Regex(r".*\.(?:json|ya?ml|toml|ini|conf|cfg|cnf|env|properties|xml)")
_MOUNTS = r'{{.Name}}{{range .Mounts}}{{"\t"}}{{.Source}} as {{.Destination}}{{end}}'


def settings_files(services: Sequence[Service]) -> Reading[dict[str, list[str]]]:
    """By the service's name. A container has the host's paths that are mounted in it, each as `HOST as INSIDE`."""
    local = [service for service in services if not service.container]
    of_units, usual, sections, mounted = yield from gather(
        _of_units({service.unit for service in services}),
        _usual({service.software for service in local}),
        _sections(local),
        _mounted(services),
    )
    found = {}
    for service in services:
        named = [] if service.container else filter(_SETTINGS_FILE.fullmatch, paths_in(service.main.command))
        own = mounted.get(service.name, []) if service.container else usual.get(service.software, [])
        paths = [*of_units.get(service.unit, []), sections.get(service.name, ""), *named, *own]
        found[service.name] = list(dict.fromkeys(filter(None, paths)))
    return found


def _of_units(names: set[str]) -> Reading[dict[str, list[str]]]:
    units = (yield from survey(sorted(names))).seen
    return {unit.name: [*unit.file_paths, *paths_in(unit["EnvironmentFiles"])] for unit in units}


def _usual(software: set[str]) -> Reading[dict[str, list[str]]]:
    found = {}
    for name in sorted(software & _USUAL.keys()):
        found[name] = list((yield from stat_globs(_USUAL[name])))
    return found


def _sections(services: Sequence[Service]) -> Reading[dict[str, str]]:
    supervised = [service for service in services if service.supervised]
    files: Mapping[str, str] = ((yield from unless_incomplete(defining_files())) or {}) if supervised else {}
    return {service.name: files.get(section_named(service.supervised, files), "") for service in supervised}


def _mounted(services: Sequence[Service]) -> Reading[dict[str, list[str]]]:
    found: dict[str, list[str]] = {}
    for engine in sorted({service.engine for service in services} - {""}):
        names = (service.container for service in services if service.engine == engine)
        start = command(engine, "inspect", "--type", "container", "-f", _MOUNTS)
        for output in (yield from read_batched(start, names, timeout=10)):
            rows = (line.split("\t") for line in output.seen_lines())
            found |= {f"{engine}:{name.lstrip('/')}": mounts for name, *mounts in rows}
    return found
