"""Docker and Podman: containers that are unhealthy, restarting or killed, and their store."""

import json
import re
from dataclasses import dataclass
from typing import Any

from triage.checks.base import Case, Check, Format, is_missing, quote
from triage.checks.engine.thresholds import Thresholds
from triage.checks.reading import Reading, read, read_all, together
from triage.checks.services.cause import cite, cite_matching, command, is_plain
from triage.checks.system.wording import fault, repair
from triage.core.events import Read
from triage.core.models import Evidence, Finding, Impact

_NAME = r"\w[\w.-]*+"
_STATUS = r"(?:Up |Exited \(\d{1,3}\)|Restarting \(\d{1,3}\)|Created|Dead|Removal|Stopping|Initiali[sz]ed)"
_LONG_AGO = re.compile(r"days|weeks?|months?|years?")
_JUST_STARTED = re.compile(r"Up (?:Less than|\d+ seconds?|About a minute)")
_STOPPED_ON_REQUEST = (0, 130, 137, 143)
_DETAILS = (
    '{"State":{{json .State}},"RestartCount":{{.RestartCount}},"Memory":{{.HostConfig.Memory}},'
    '"Policy":{{json .HostConfig.RestartPolicy.Name}} }'
)
_ERROR = re.compile(r"(?i)error|fatal|fail|cannot|can't|unable|invalid|denied|not found|no such|refus|panic|no space")
_STATES = {
    "oom_killed": "was killed for lack of memory",
    "restarting": "keeps restarting",
    "unhealthy": "is unhealthy",
    "exited": "has crashed",
}
_AVOID = "Do not remove its volumes, switch its health check off or lift all its limits."
_NO_VOLUMES = "Never prune with --volumes or -a: a volume that is not in use may hold the only copy of its data."
_MUCH_TO_RECLAIM_GB = 50


@dataclass(frozen=True)
class Container:
    name: str
    status: str
    evidence: tuple[Evidence, ...]

    @property
    def code(self) -> int:
        found = re.search(r"\((\d{1,3})\)", self.status)
        return int(found[1]) if found else 0

    @property
    def state(self) -> str | None:
        """What the status alone proves."""
        return (
            "restarting"
            if self.status.startswith("Restarting")
            else "unhealthy"
            if "(unhealthy)" in self.status
            else None
        )


def parse_containers(listing: Read) -> list[Container]:
    """`ps` as a table, whose last column is the name or whose first is; or as a JSON object a line."""
    found = []
    for line in listing.stdout.splitlines():
        cells = re.split(r"\t| {2,}+", line.strip())
        if line.startswith("{"):
            cells = [*re.findall(r'"Status": ?"([^"]*+)"', line)[-1:], *re.findall(r'"Names": ?\[?"([^"]*+)"', line)]
        status = next((it for it in cells if re.match(_STATUS, it)), "")
        names = [it.partition(",")[0] for it in (cells[-1:] + cells[:1]) if it != status]
        if status and (name := next((it for it in names if re.fullmatch(_NAME, it)), None)):
            found.append(Container(name, status, cite(listing, line)))
    return found


def examine(case: Case) -> Reading[None]:
    present = yield from together(_engine(case, tool) for tool in ("docker", "podman"))
    if not any(present):
        case.not_applicable("containers", "neither docker nor podman is installed")


def _engine(case: Case, tool: str) -> Reading[bool]:
    # Any docker command would wake a daemon that is stopped but has its socket, and with it every container.
    if tool == "docker":
        found, daemon = yield from read_all("command -v docker", "pidof dockerd")
        if not found.ok:
            return False
        if daemon.exit_code == 1:
            case.unchecked("docker containers", "dockerd is not running. Start it if it should be.")
            return True
    root = "{{.DockerRootDir}}" if tool == "docker" else "{{.Store.GraphRoot}}"
    listing = yield from read(command(tool, "ps", "-a", "--format", r"{{.Status}}\t{{.Names}}"), timeout=10)
    if is_missing(listing):
        return False
    if not listing.ok:
        case.unchecked(f"{tool} containers", listing)
        return True
    containers = parse_containers(listing)
    case.describe(tool.title(), f"{sum(it.status.startswith('Up') for it in containers)} of {len(containers)} running")
    crashed = [it for it in containers if it.code and (case.suspected or not _LONG_AGO.search(it.status))]
    doubtful = (
        [it for it in containers if it.state] + crashed + [it for it in containers if _JUST_STARTED.match(it.status)]
    )
    followed = (_follow(case, tool, it) for it in list(dict.fromkeys(doubtful))[:20])
    yield from together([*followed, _store(case, tool, root)])
    return True


def _follow(case: Case, tool: str, container: Container) -> Reading[None]:
    shown = yield from read(command(tool, "inspect", "--type", "container", "-f", _DETAILS, container.name), timeout=10)
    try:
        details: dict[str, Any] = json.loads(shown.stdout)
    except ValueError:  # it is gone, or a mask broke the JSON; the listing still counts
        details = {}
    facts, restarts = details.get("State", {}), details.get("RestartCount", 0)
    state = container.state
    if facts.get("OOMKilled") and (container.code or restarts):
        state = "oom_killed"
    elif restarts >= case.thresholds.restarts and _JUST_STARTED.match(container.status):
        state = "restarting"
    elif not state and container.code not in _STOPPED_ON_REQUEST:
        meant_to_run = details.get("Policy", "") not in ("", "no") or container.name in case.symptom
        state = "exited" if meant_to_run else None
    if not state:
        return
    logs = yield from read(command(tool, "logs", "--tail", 30, container.name), timeout=10)
    lines = [it for it in logs.text.splitlines() if it.strip()] if logs.ok else []
    last = ([it for it in lines if _ERROR.search(it)] or lines)[-1:]
    probes = (facts.get("Health") or facts.get("Healthcheck") or {}).get("Log") or [{}]
    why = f'its log says "{last[0].strip()[:200]}"' if last else ""
    if state == "oom_killed":
        limit = details.get("Memory", 0) // 2**20
        why = f"it reached its limit of {limit} MiB" if limit else "it has no limit, so the host ran out"
    elif state == "unhealthy" and (said := " ".join(probes[-1].get("Output", "").split())):
        why = f'its health check says "{said[-200:]}"'
    elif facts.get("Error"):
        why = f'{tool} says "{facts["Error"][-200:]}"'
    proof = (*cite(logs, *last), *cite(shown, *re.findall(r'"OOMKilled":true|"RestartCount":[1-9]\d*', shown.stdout)))
    case.report(_finding(tool, container, state, why, proof))


def _finding(tool: str, container: Container, state: str, why: str = "", proof: tuple[Evidence, ...] = ()) -> Finding:
    name = container.name
    advice = f"Read `{tool} logs {name}` and `{tool} inspect {name}`, remove the cause, and start it again."
    if state == "oom_killed":
        advice = f"Make its heap fit its limit, or raise the limit with `{tool} update --memory`, and start it again."
    return fault(
        f"container.{state}:{name}",
        f"The container {name} {_STATES[state]}" + (f": {why}" if why else ""),
        f'Its status is "{container.status}".',
        (*container.evidence, *proof),
        Impact.SERVICE_DOWN,
        advice=advice,
        avoid=_AVOID,
    )


def _store(case: Case, tool: str, template: str) -> Reading[None]:
    """A store that was moved. The rules for disk space know the usual places."""
    folder = (yield from read(command(tool, "info", "-f", template), timeout=10)).stdout.strip()
    if not is_plain(folder) or folder.startswith(("/var/lib/docker", "/var/lib/containers")):
        return
    space = yield from read(command("df", "-Pk", folder), timeout=5)
    row = re.search(r"^.* (\d{1,3})% /.*", space.stdout, re.MULTILINE)
    if not row or int(row[1]) < case.thresholds.disk_urgent_percent:
        return
    usage, dangling = yield from read_all(f"{tool} system df", f"{tool} images -q -f dangling=true", timeout=20)
    fix = repair(
        "Prune dangling images",
        "They have no tag and no container uses them. Volumes, containers and tagged images stay.",
        f"{tool} image prune -f",
        effect=f"Their layers in {folder} are free again.",
        verify=f"{dangling.command} | wc -l",
        compare="<",
        expect=str(len(dangling.stdout.split())),
        undo="They can only be built or pulled again.",
    )
    case.report(
        fault(
            f"container.store_full:{tool}",
            f"The {tool} store {folder} is on a filesystem that is {row[1]}% full",
            "Pulls, builds and the containers' own writes are about to fail.",
            (*quote(space, row[0]), *cite_matching(usage, r"^(?:Images|Containers|Local Vol|Build Cache)", 4)),
            Impact.FAILURE_IMMINENT,
            advice=f"See `{tool} system df -v`, remove the images that you know are unused, and cap the logs.",
            avoid=_NO_VOLUMES,
            fix=fix if dangling.ok and dangling.stdout.strip() else None,
        )
    )


def _judge_listing(output: Read, _: Thresholds) -> list[Finding] | None:
    containers = parse_containers(output)
    if not containers and "CONTAINER ID" not in output.stdout:
        return None
    tool = "podman" if "podman" in output.command else "docker"
    findings = [_finding(tool, it, it.state) for it in containers if it.state]
    # Without its restart policy, a container that ended badly may as well have been a one-off.
    ended = [
        it for it in containers if not it.state and it.code not in (0, 130, 143) and not _LONG_AGO.search(it.status)
    ]
    unsure = {"impact": Impact.DEGRADED}
    return findings + [_finding(tool, it, "exited").model_copy(update=unsure) for it in ended]


def _judge_usage(output: Read, _: Thresholds) -> list[Finding] | None:
    rows = list(
        re.finditer(
            r"^(?:Images|Containers|Build Cache) .* ([\d.]++)([kKMGT]?)B(?: \(\d+%\))?$", output.stdout, re.MULTILINE
        )
    )
    spare = sum(float(row[1]) * {"G": 1, "T": 1000}.get(row[2], 0) for row in rows)
    if spare < _MUCH_TO_RECLAIM_GB:
        return [] if rows else None
    title = f"The container store holds {spare:.0f} GB that nothing uses"
    why = "Old images, stopped containers and build cache pile up until the disk is full."
    advice = "Check the free space with df, and run `docker image prune`."
    evidence = quote(output, *(row[0] for row in rows))
    return [fault("container.store_full:docker", title, why, evidence, advice=advice, avoid=_NO_VOLUMES)]


CHECK = Check("containers", examine, r"container|docker|podman|compose")
FORMATS = (
    Format(
        "docker ps", r"^(?:docker|podman) (?:ps|container (?:ls|ps|list))", r'^CONTAINER ID |"Names": ?', _judge_listing
    ),
    Format("docker system df", r"^(?:docker|podman) system df", r"^TYPE ++TOTAL ++ACTIVE ++SIZE", _judge_usage),
)
