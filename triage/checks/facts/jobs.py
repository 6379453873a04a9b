"""The machine's own scheduled work, of cron and of timers, and how often each job is due."""

import math
import posixpath
import re
from collections.abc import Sequence
from itertools import pairwise

from triage.checks.engine import Reading, command, gather, read, together, unless_incomplete
from triage.checks.facts.crontabs import CRON_FILES, SET_ASIDE, Job, commented_out_jobs, is_cron_script, parse_jobs
from triage.checks.facts.files import File, stat_globs
from triage.checks.facts.paths import is_plain
from triage.checks.facts.texts import Place, text_of
from triage.checks.facts.unit_files import files_of, setting, value_of
from triage.checks.facts.units import Unit, show
from triage.core.models import Evidence
from triage.core.regex import Regex
from triage.core.values import value_class

HOUR, DAY = 3600, 86400
LOCAL_TIMERS = "find /etc/systemd/system -maxdepth 2 -name '*.timer'"
_PERIODS = {
    "minutely": 60, "hourly": HOUR, "daily": DAY, "midnight": DAY, "weekly": 7 * DAY, "monthly": 31 * DAY,
    "yearly": 366 * DAY, "annually": 366 * DAY,
}  # fmt: skip
_SECONDS_IN = {"": 1, "s": 1, "m": 60, "h": HOUR, "d": DAY, "w": 7 * DAY}
_SPAN = Regex(r"(?:\*|(\d{1,2})(?:(?:-|\.\.)(\d{1,2}))?)(?:/([1-9]\d?|0[1-9]))?")
_RUNS_A_FOLDER = Regex(r"run-parts|/run/systemd/system|SERVICE_MODE=1|anacron")


@value_class
class Task:
    name: str  # the crontab and its line, the script of a folder such as cron.daily, or the timer's service
    user: str
    command: str
    period: float  # the longest time between two runs, in seconds; infinite if it is not known
    log: str = ""  # the file to which it sends its output
    place: Place | None = None  # the line that has the command
    timer: str = ""
    evidence: tuple[Evidence, ...] = ()

    @property
    def where(self) -> str:
        return self.place.where if self.place and not self.timer else self.name

    @property
    def is_off(self) -> bool:
        return self.place is not None and self.place.line.lstrip().startswith("#")

    @property
    def patience(self) -> float:
        """How old its output may be, with time for a run."""
        return self.period + max(self.period / 4, 120)


def cron_tasks() -> Reading[list[Task]]:
    """It shares its reads with the check of cron's files."""
    files = yield from stat_globs(CRON_FILES)
    own = [file for path, file in files.items() if file.is_regular and is_plain(path) and not path.startswith("/usr/")]
    own = [file for file in own if not SET_ASIDE.search(file.path)]
    tables = yield from together(unless_incomplete(_tasks_in(file)) for file in own if not is_cron_script(file.path))
    scripts = [_script_task(file) for file in own if is_cron_script(file.path) and file.executable]
    return [*(task for table in tables for task in table or ()), *scripts]


def timer_tasks() -> Reading[list[Task]]:
    """Those whose timer was written for this machine."""
    paths = (yield from read(LOCAL_TIMERS)).lines
    names = {posixpath.basename(path) for path in paths if ".wants/" not in path and "@." not in path}
    tasks = yield from together(map(_timer_task, (yield from show(*sorted(names)))))
    return [task for task in tasks if task]


def all_tasks() -> Reading[list[Task]]:
    of_cron, of_timers = yield from gather(cron_tasks(), unless_incomplete(timer_tasks()))
    return [*of_cron, *(of_timers or ())]


def cron_period(schedule: Sequence[str]) -> float:
    """It may be too long, and is never too short."""
    if len(schedule) != 5:
        return _PERIODS.get("".join(schedule).removeprefix("@"), math.inf)
    minute, hour, day, month, weekday = schedule
    if month != "*":
        return _PERIODS["yearly"]
    if day != "*":
        return 2 * _PERIODS["monthly"] if re.fullmatch("29|30|31", day) else _PERIODS["monthly"]
    if weekday != "*":
        return _longest_gap(weekday.replace("7", "0") if "-" not in weekday else weekday, 7) * DAY
    return _longest_gap(hour, 24) * HOUR if hour != "*" else _longest_gap(minute, 60) * 60


def calendar_period(calendar: str) -> float:
    """Of an OnCalendar."""
    if calendar in _PERIODS:
        return _PERIODS[calendar]
    found = re.fullmatch(r"([A-Za-z.,-]++ )?(?:(?:\*-)?([^\s-]++)-([^\s-]++) )?([^\s:]++):([^\s:]++)\S*+.*", calendar)
    if not found:
        return math.inf
    weekday, month, day, hour, minute = found.groups("*")
    return cron_period([minute, hour, day, month, weekday])


def _longest_gap(field: str, size: int) -> int:
    due: set[int] = set()
    for part in field.split(","):
        if not (span := _SPAN.fullmatch(part)):
            return size
        first, last, step = span.groups()
        end = int(last or first) if first and (last or not step) else size - 1
        due.update(value % size for value in range(int(first or 0), end + 1, int(step or 1)))
    ordered = sorted(due) or [0]
    return max(later - earlier for earlier, later in pairwise([*ordered, ordered[0] + size]))


def _tasks_in(file: File) -> Reading[list[Task]]:
    table = yield from text_of(file.path)
    jobs = [*parse_jobs(table), *commented_out_jobs(table)]
    return [_job_task(job) for job in jobs if job.command and not job.flaw and not _RUNS_A_FOLDER.search(job.command)]


def _job_task(job: Job) -> Task:
    words = job.line.lstrip("#- \t").split()
    period = cron_period(words[:1] if words[0].startswith("@") else words[:5])
    place = Place(job.table, job.number)
    return Task(f"{place.path}:{job.number}", job.user, job.command, period, job.log, place, evidence=place.evidence)


def _script_task(file: File) -> Task:
    folder = posixpath.basename(posixpath.dirname(file.path)).removeprefix("cron.")
    return Task(file.path, "root", command(file.path), _PERIODS.get(folder, math.inf), evidence=file.evidence)


def _timer_task(timer: Unit) -> Reading[Task | None]:
    own = yield from files_of(timer)
    for unit in (yield from show(value_of(own, "Unit") or timer.name.removesuffix(".timer") + ".service")):
        files = yield from files_of(unit)
        if start := setting(files, "ExecStart"):
            period = calendar_period(value_of(own, "OnCalendar"))
            if every := re.fullmatch(r"(\d{1,9}) ?(?!ms|mo)([smhdw]?)[a-z]*", value_of(own, "OnUnitActiveSec")):
                period = int(every[1]) * _SECONDS_IN[every[2]]
            log = re.sub(r"^(?:(?:append|file|truncate):|.*)", "", value_of(files, "StandardOutput"), count=1)
            line = "; ".join(unit.command_lines)
            return Task(unit.name, unit.user, line, period, log, start, timer.name, start.evidence)
    return None
