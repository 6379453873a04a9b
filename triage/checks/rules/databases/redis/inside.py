"""What every rule for Redis starts from, and where a setting got its value."""

from contextlib import suppress
from dataclasses import replace

from triage.checks.engine import Case, Cause, Reading, Rule
from triage.checks.facts.amounts import amount_in
from triage.checks.facts.redis import Fields, Instance, Setting
from triage.checks.facts.store_clients import Heard
from triage.checks.facts.store_files import Written, redis_directives
from triage.checks.repairs.reversals import reversal_of
from triage.core.models import Impact, Verification
from triage.core.values import value_class

DEFAULTS = {
    "maxmemory": "0",
    "maxmemory-policy": "noeviction",
    "maxclients": "10000",
    "min-replicas-to-write": "0",
    "dbfilename": "dump.rdb",
    "dir": "",
    "replicaof": "",
}
_SELDOM_READ = {
    "timeout": "0",
    "proto-max-bulk-len": "536870912",
    "client-query-buffer-limit": "1073741824",
    "databases": "16",
}
_ALL_DEFAULTS = DEFAULTS | _SELDOM_READ


@value_class
class Meant:
    """The value that its file gives a setting, in the form that CONFIG uses."""

    value: str
    written: Written | None  # None if the file leaves it at its default
    path: str

    def __str__(self) -> str:
        return f"{self.written.where} says {self.written.value}" if self.written else f"{self.path} does not set it"


@value_class
class Inside:
    case: Case
    instance: Instance
    info: Fields
    heard: Heard

    def errors(self, kind: str) -> int:
        """Replies such as OOM, since it started."""
        return self.info.number(f"errorstat_{kind}", "count")

    def report(self, rule: Rule, cause: Cause, impact: Impact | None = None) -> None:
        self.case.report(rule.finding(self.instance.name, cause, impact=impact))

    def with_complaint(self, cause: Cause, pattern: str) -> Cause:
        if not (errors := self.heard.from_clients(pattern)):
            return cause
        return replace(cause.citing(*errors[-1].evidence), detail=f"{cause.detail} {errors[-1]}".strip())

    def meant(self, name: str) -> Reading[Meant | None]:
        """None if it has no file, or that cannot be read."""
        if not (path := self.info["config_file"]):
            return None
        directives = yield from redis_directives(self.instance.service, path, DEFAULTS if name in DEFAULTS else [name])
        if not directives.is_whole:
            return None
        written = directives.seen.get(name)
        return Meant(_plain(written.value) if written else _ALL_DEFAULTS[name], written, path)

    def put_back(self, cause: Cause, setting: Setting, meant: Meant) -> Cause:
        running = self.instance.running
        return cause.mended(
            f"Put {setting.name} back to {meant.written.value if meant.written else 'its default'}",
            running("config", "set", setting.name, meant.value),
            verify=Verification(command=running("config", "get", setting.name), compare="line", expect=meant.value),
            undo_commands=[running("config", "set", setting.name, setting.value)],
        )

    def raised_again(
        self, cause: Cause, setting: Setting, meant: Meant | None, needed: float, *, needs_a_copy: bool = True
    ) -> Reading[Cause]:
        """For a limit that was lately lowered in its file. One that guards the machine needs a copy to show that."""
        if not meant or not meant.written or meant.value != setting.value or self.instance.service.container:
            return cause
        reversal = yield from reversal_of(meant.written)
        if not reversal or (needs_a_copy and not reversal.is_from_a_copy):
            return cause
        earlier, running = _plain(reversal.value or _ALL_DEFAULTS[setting.name]), self.instance.running
        if not earlier.isdigit() or 0 < int(earlier) <= needed:
            return cause
        return reversal.beside(cause).mended(
            reversal.title,
            reversal.step,
            running("config", "set", setting.name, earlier),
            verify=Verification(command=running("config", "get", setting.name), compare="line", expect=earlier),
            undo_commands=[running("config", "set", setting.name, setting.value)],
        )


def traced(cause: Cause, setting: Setting, meant: Meant | None) -> Cause:
    """Adds where the value comes from."""
    cause = cause.citing(*setting.evidence, *(meant.written.evidence if meant and meant.written else ()))
    if meant and meant.value != setting.value:
        origin = f"{setting.name} was changed by CONFIG SET or on its command line; {meant}."
    elif meant and meant.written:
        origin = f"{setting.name} is set in {meant.written.where}."
    else:
        return cause
    return replace(cause, detail=f"{origin} {cause.detail}".strip())


def _plain(value: str) -> str:
    """To Redis, 1k is 1000 and 1kb is 1024."""
    with suppress(ValueError):
        return str(int(amount_in(value.upper(), 1024 if value.upper().endswith("B") else 1000)))
    return value.rstrip("/") or value
