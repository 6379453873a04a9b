"""What the files of MySQL and Redis say about a few settings. No other line is read, since some hold passwords."""

import re
from collections.abc import Collection, Iterator, Sequence

from triage.checks.engine import Fact, Output, Reading, command, lines_of, read
from triage.checks.facts.services import Service
from triage.core.models import Evidence
from triage.core.regex import Regex
from triage.core.values import value_class

# In the order in which they are loaded.
_OF_MYSQL = (
    "/etc/my.cnf",
    "/etc/my.cnf.d",
    "/etc/mysql/my.cnf",
    "/etc/mysql/conf.d",
    "/etc/mysql/mysql.conf.d",
    "/etc/mysql/mariadb.conf.d",
)
_SERVER_SECTION = Regex(r"\[\s*(?:mysqld|server|mariadbd?|galera|client-server)(?:-[\d.]+)?\s*\]")
_MATCH = Regex(r"(/[^:]*):(\d{1,9}):(.*)", re.DOTALL)
_DEEPEST_INCLUDE = 4


@value_class
class Written:
    name: str
    value: str
    path: str
    number: int
    evidence: tuple[Evidence, ...]
    overridden: str | None = None  # the value of the mention before it

    @property
    def where(self) -> str:
        return f"{self.path} line {self.number}"


def mysql_options(service: Service, names: Collection[str]) -> Reading[Fact[dict[str, Written]]]:
    """A server that was told to read another file has none that are known."""
    pattern = rf"^[^a-z#;]*(\[|(loose[-_])?({'|'.join(sorted(names)).replace('_', '[-_]')})\b)"
    output = yield from service.there(read(command("grep", "-RHniE", pattern, *_OF_MYSQL)))
    if any("No such file" not in line for line in lines_of(output.stderr)):
        output.mark_unanswered()
    elif "--defaults-" in service.main.command:
        output.mark_unanswered(why="does not cover the file that the server's command line names")
    return Fact(parse_mysql_options(output), [output])


def parse_mysql_options(output: Output) -> dict[str, Written]:
    """The last mention of each that the server reads."""
    options: dict[str, Written] = {}
    section, path = "", ""
    for line in sorted((own for own in _matches(output) if own.path.endswith(".cnf")), key=_order_of_loading):
        if line.value.startswith("[") or line.path != path:
            section, path = line.value.lower(), line.path
        if _SERVER_SECTION.match(section) and not line.value.startswith("["):
            name, equals, value = line.value.partition("#")[0].partition("=")
            name = name.strip().lower().replace("-", "_").removeprefix("loose_")
            value, before = value.strip(" \t'\"") if equals else "ON", options.get(name)
            options[name] = Written(name, value, path, line.number, line.evidence, before.value if before else None)
    return options


def redis_directives(
    service: Service, path: str, names: Collection[str], depth: int = 0
) -> Reading[Fact[dict[str, Written]]]:
    """The last mention of each, with includes followed. An old name with `slave` is given as the new one."""
    either = "|".join(sorted(names)).replace("replica", "(replica|slave)")
    output = yield from service.there(
        read(command("grep", "-HniE", f"^[[:space:]]*(include|{either})[[:space:]]", path))
    )
    if output.exit_code not in (0, 1):
        output.mark_unanswered()
    found, sources = {}, [output]
    for line in parse_redis_directives(output):
        if line.name != "include":
            found[line.name] = line
        elif depth < _DEEPEST_INCLUDE and re.fullmatch(r"/[^*?\[]+", line.value):
            included = yield from redis_directives(service, line.value, names, depth + 1)
            found |= included.seen
            sources += included.sources
        else:
            output.mark_unanswered(why=f"shows an include of {line.value}, which was not followed")
    return Fact(found, sources)


def parse_redis_directives(output: Output) -> list[Written]:
    directives = []
    for line in _matches(output):
        name, *values = line.value.split() or [""]
        name = name.lower().replace("slave", "replica")
        directives.append(Written(name, " ".join(values).strip("'\""), line.path, line.number, line.evidence))
    return directives


def password_lines(paths: Sequence[str]) -> Reading[list[Written]]:
    """Where Redis is told to ask for one. Only the directive's name is printed."""
    if not paths:
        return []
    output = yield from read(command("grep", "-sHnoiE", "^(requirepass|aclfile|user default)", *paths))
    return parse_redis_directives(output)


def _matches(output: Output) -> Iterator[Written]:
    """Each with its whole text as its value."""
    for line in output.seen_lines():
        if found := _MATCH.fullmatch(line):
            yield Written("", found[3].strip(" \t\r\ufeff"), found[1], int(found[2]), output.quote(line))
        else:
            output.mark_unparsed(line)


def _order_of_loading(line: Written) -> tuple[int, str, int]:
    places = (index for index, place in enumerate(_OF_MYSQL) if f"{line.path}/".startswith(f"{place}/"))
    return next(places, 0), line.path, line.number
