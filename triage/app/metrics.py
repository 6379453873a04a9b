"""The service's metrics. All come from the journal's index, so every service on one journal gives the same figures."""

import time
from collections import Counter
from collections.abc import Mapping

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from triage import __version__
from triage.app.hosts import Hosts
from triage.app.records import OPEN, Records
from triage.core.change import Status
from triage.core.events import Usage
from triage.core.index import search
from triage.core.models import Level

_STATUSES = (*OPEN, "completed", "stopped", "failed")
_WAITS = ("approval", "answer")
_TOKENS = [kind.removesuffix("_tokens") for kind in Usage.model_fields]


def metrics(records: Records, fleet: Hosts) -> bytes:
    """In Prometheus's text format. Each label has a fixed set of values, all of which are always there."""
    stored, *oldest = records.index.ask(search.totals(), *(search.longest_wait(f"awaiting_{wait}") for wait in _WAITS))
    totals = Counter({name: int(total) for name, total in (row.rsplit(" ", 1) for row in stored)})
    hosts, now, registry = fleet.lines(), time.time(), CollectorRegistry()

    def gauge(name: str, meaning: str, value: float) -> None:
        Gauge(f"triage_{name}", meaning, registry=registry).set(value)

    def gauges(name: str, meaning: str, label: str, values: Mapping[str, float]) -> None:
        family = Gauge(f"triage_{name}", meaning, [label], registry=registry)
        for labelled, value in values.items():
            family.labels(labelled).set(value)

    gauges("build_info", "Always 1.", "version", {__version__: 1})
    gauges("sessions", "Sessions in the journal.", "status", {name: totals[f"sessions {name}"] for name in _STATUSES})
    waiting = {wait: totals[f"sessions awaiting_{wait}"] for wait in _WAITS}
    gauges("waiting", "Sessions that wait for a person.", "kind", waiting)
    ages = {wait: max(now - since[0], 0) if since else 0 for wait, since in zip(_WAITS, oldest, strict=True)}
    gauges("oldest_wait_seconds", "How long the oldest of those has waited, or 0.", "kind", ages)
    gauges("changes", "Changes in the journal.", "status", {name: totals[f"changes {name}"] for name in Status})
    tokens = {kind: totals[f"tokens {kind}"] for kind in _TOKENS}
    gauges("model_tokens", "Tokens that the sessions in the journal have used.", "kind", tokens)
    outcomes = dict.fromkeys((*Level, "unknown"), 0) | Counter(host.outcome or "unknown" for host in hosts)
    gauges("hosts", "Hosts, by their current outcome.", "outcome", outcomes)
    gauge("hosts_unreachable", "Hosts whose last attempt failed.", sum(bool(host.unreachable) for host in hosts))
    gauge("open_findings", "Findings that count, on all hosts.", sum(host.open_findings for host in hosts))
    return generate_latest(registry)
