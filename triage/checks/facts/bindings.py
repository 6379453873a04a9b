"""The lines that say where a store listens."""

import posixpath
import re

from triage.checks.engine import Reading, together
from triage.checks.facts.files import stat_globs
from triage.checks.facts.services import Service
from triage.checks.facts.texts import Place, Text, last_match, text_of
from triage.core.gate.secret_paths import is_secret
from triage.core.values import value_class

ADDRESSES = {"postgres": "listen_addresses", "mysql": "bind-address", "redis": "bind"}
_SOCKETS = {"postgres": "unix_socket_directories", "mysql": "socket", "redis": "unixsocket"}
_FILES = {
    "mysql": "/etc/my.cnf /etc/my.cnf.d/*.cnf /etc/mysql/my.cnf /etc/mysql/*.d/*.cnf",
    "redis": "/etc/redis.conf /etc/redis/redis.conf /etc/valkey/valkey.conf",
}


@value_class
class Bindings:
    software: str
    files: list[Text]  # a later one wins

    def line_of(self, name: str) -> Place | None:
        return last_match(self.files, rf"^\s*+{name.replace('-', '[-_]')}(?![\w-])(?!\s*+=\s*+(?:0|OFF)\s*+$)")

    @property
    def addresses(self) -> Place | None:
        """For PostgreSQL, it may be the comment that shows the default."""
        default = last_match(self.files[:1], r"^\s*+#\s*+listen_addresses\s*+=")
        return self.line_of(ADDRESSES[self.software]) or default

    @property
    def socket(self) -> Place | None:
        return self.line_of(_SOCKETS[self.software])


def bindings_of(store: Service) -> Reading[Bindings]:
    globs = _FILES.get(store.software) or _of_postgres(store.main.command)
    files = (yield from stat_globs(globs)) if globs else {}
    paths = (path for path in files if not is_secret(path))
    return Bindings(store.software, (yield from together(map(text_of, paths))))


def _of_postgres(command_line: str) -> str:
    if not (data := re.search(r" -D ?(/[\w./-]++)", command_line)):
        return ""
    named = re.search(r"config_file=(/[\w./-]++)", command_line)
    main = named[1] if named else f"{data[1]}/postgresql.conf"
    return f"{main} {posixpath.dirname(main)}/conf.d/*.conf {data[1]}/postgresql.auto.conf"
