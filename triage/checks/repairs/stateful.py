"""The one list of programs that hold state, and the one of those that are known to hold none.

No rule stops, restarts or renices a program on the first list while it runs. A rule stops one for good only if it is
on the second. A program on neither may be restarted by its own unit, and otherwise gets advice.
"""

import posixpath

from triage.checks.engine import Fact
from triage.checks.facts.processes import Process, Processes
from triage.core.regex import Regex

_HOLDS_STATE = Regex(
    r"postgres|postmaster|pgbouncer|patroni|mysql|maria|percona|mongo|redis|valkey|keydb|dragonfly|memcached|etcd|consul"
    r"|vault|zookeeper|elastic|opensearch|solr|cassandra|scylla|kafka|rabbitmq|beam\.smp|nats-server|clickhouse|cockroach"
    r"|couchdb|influx|prometheus|victoria|neo4j|sqlservr|mssql|oracle|db2sysc|firebird|slapd|minio|ceph|gluster"
    r"|qemu|\bkvm\b|libvirt|firecracker|vbox|docker|containerd|conmon|\blx[cd]|incus"
)
# Each is matched at the start of a command line from which the program's folder has been taken.
_HOLDS_NO_STATE = Regex(
    r"(?:nginx|apache2|httpd|lighttpd|darkhttpd|thttpd|haproxy|busybox (?:httpd|nc)|nc|nc\.\w+|ncat|netcat|socat"
    r"|python[\d.]*(?: -\w)* -m ?(?:http\.server|SimpleHTTPServer)|php[\d.]* -S|sleep|yes)(?:[ :]|$)"
)


def holds_state(*names: str) -> bool:
    """Whether any of these names of a program or a unit is that of a store, a queue or a host of other machines."""
    return _HOLDS_STATE.search(" ".join(names).lower()) is not None


def may_restart(process: Process) -> bool:
    return bool(process.service) and not holds_state(process.program, process.name, process.unit)


def restartable_units(table: Fact[Processes]) -> set[str]:
    """Those of which every process may be restarted: a script that has started a database must stay."""
    members = table.seen.values() if table.is_whole else ()
    return {process.unit for process in members} - {process.unit for process in members if not may_restart(process)}


def may_stop(process: Process) -> bool:
    program, _, arguments = process.command.partition(" ")
    known = _HOLDS_NO_STATE.match(f"{posixpath.basename(program)} {arguments}")
    return known is not None and not holds_state(process.unit)
