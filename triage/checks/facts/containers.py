"""What Docker or Podman says about its containers and its store."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import field

from triage.checks.engine import Fact, Output, Reading, command, read
from triage.core.models import Evidence
from triage.core.regex import Regex
from triage.core.values import value_class

_NAME = Regex(r"\w[\w.-]*+")
_STATUS = Regex(r"Up |(?:Exited|Restarting) \(-?\d{1,3}\)|Created|Dead|Remov|Stopp|Paused|Initiali[sz]ed")
_DETAILS = (
    '{"State":{{json .State}},"RestartCount":{{.RestartCount}},"Memory":{{.HostConfig.Memory}},'
    '"Policy":{{json .HostConfig.RestartPolicy.Name}},"Ports":{{json .HostConfig.PortBindings}},'
    '"Mounts":{{json .Mounts}} }'
)
_MOMENT = Regex(r"2\d{3}-[\dT:.Z+-]++")
_USAGE_ROW = Regex(r"(Images|Containers|Local Volumes|Build Cache) .* -?([\d.e+]++)([kKMGT]?)B(?: \(-?\d+%\))?")


@value_class
class Container:
    name: str
    status: str
    evidence: tuple[Evidence, ...]

    @property
    def exit_code(self) -> int:
        found = re.search(r"\((\d{1,3})\)", self.status)
        return int(found[1]) if found else 0

    @property
    def just_started(self) -> bool:
        return re.match(r"Up (?:Less than|\d+ seconds?|About a minute)", self.status) is not None

    @property
    def is_up(self) -> bool:
        return self.status.startswith("Up")

    @property
    def is_paused(self) -> bool:
        return "Paused" in self.status

    @property
    def has_ended(self) -> bool:
        return self.status.startswith("Exited")

    @property
    def ended_lately(self) -> bool:
        return self.status.startswith(("Exited", "Restarting")) and not re.search("days|week|month|year", self.status)

    @property
    def crashed_lately(self) -> bool:
        return bool(self.exit_code) and self.ended_lately

    def is_named_in(self, symptom: str) -> bool:
        return self.name.lower() in (word.rstrip(".") for word in re.findall(r"[\w.-]++", symptom.lower()))


@value_class
class Details:
    """From `inspect`. The defaults stand for a container of which nothing more is known."""

    oom_killed: bool = False
    restarts: int = 0
    memory_limit: int = 0
    policy: str = ""  # for restarts
    stopped_by_hand: bool = False  # only Podman tells
    started: str = ""
    ports: Sequence[int] = ()  # those of the host that it publishes
    mounts: Mapping[str, str] = field(default_factory=dict)  # for each path inside, the host's
    writable: Sequence[str] = ()  # those of the paths inside that are not read-only
    health_report: str = ""
    error: str = ""  # the engine's own
    evidence: tuple[Evidence, ...] = ()

    @property
    def has_restart_policy(self) -> bool:
        return self.policy not in ("", "no")


def parse_containers(listing: Output) -> Fact[list[Container]]:
    """`ps` as a table, whose last column is the name or whose first is; or as a JSON object a line."""
    found = []
    ends_with_names = re.search(r" NAMES$", listing.seen, re.MULTILINE)
    for line in listing.seen_lines():
        cells = re.split(r"\t| {2,}+", line.strip())
        if line.startswith("{"):
            cells = [*re.findall(r'"Status": ?"([^"]*+)"', line)[-1:], *re.findall(r'"Names": ?\[?"([^"]*+)"', line)]
        status = next(filter(_STATUS.match, cells), "")
        ends = [cell.partition(",")[0] for cell in cells[-1:] + cells[:1]]
        name = next((cell for cell in ends if cell != status and _NAME.fullmatch(cell)), "")
        if status and name:
            found.append(Container(name, status, listing.quote(line)))
        is_a_row = re.search(r"[\d\t]|healthy\)", line)
        if is_a_row and (not status or not name or (ends_with_names and name != ends[0])):
            listing.mark_unparsed(line)
    return Fact(found, [listing])


def details_of(tool: str, name: str) -> Reading[Details]:
    shown = yield from read(command(tool, "inspect", "--type", "container", "-f", _DETAILS, name), timeout=10)
    try:
        details = json.loads(shown.seen)
    except ValueError:
        if shown.ok:  # or else the container has gone meanwhile
            shown.mark_unparsed(shown.seen)
        return Details()
    state = details["State"]
    probes = (state.get("Health") or state.get("Healthcheck") or {}).get("Log") or [{}]
    return Details(
        oom_killed=bool(state.get("OOMKilled")),
        restarts=details["RestartCount"],
        memory_limit=details["Memory"],
        policy=details["Policy"],
        stopped_by_hand=bool(state.get("StoppedByUser")),
        started=state["StartedAt"] if _MOMENT.fullmatch(state.get("StartedAt", "")) else "",
        ports=[int(port) for port in re.findall(r'"HostPort": "(\d{1,5})"', json.dumps(details.get("Ports")))],
        mounts={mount["Destination"]: mount["Source"] for mount in details.get("Mounts") or () if mount.get("Source")},
        writable=[mount["Destination"] for mount in details.get("Mounts") or () if mount.get("RW")],
        health_report=" ".join(probes[-1].get("Output", "").split()),
        error=state.get("Error", ""),
        evidence=shown.quote(*re.findall(r'"OOMKilled":true|"RestartCount":[1-9]\d*', shown.seen)),
    )


def parse_reclaimable(usage: Output) -> dict[str, float]:
    """From `system df`: for each row, the GB that nothing uses. A volume is never waste."""
    spare = {}
    for line in usage.seen_lines():
        if row := _USAGE_ROW.fullmatch(line):
            spare[line] = 0 if row[1] == "Local Volumes" else float(row[2]) * {"G": 1, "T": 1000}.get(row[3], 0)
        elif re.search(r"\d", line):
            usage.mark_unparsed(line)
    return spare
