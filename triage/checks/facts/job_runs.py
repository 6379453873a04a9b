"""What a job's last run left behind: what it said, and what it wrote."""

import posixpath
import quopri
import re
import time
from calendar import timegm
from collections.abc import Sequence
from dataclasses import replace

from triage.checks.engine import Output, Reading, command, gather, lines_of, read, together
from triage.checks.facts.files import stat_files
from triage.checks.facts.job_scripts import expanded
from triage.checks.facts.jobs import Task
from triage.checks.facts.journal import Entry, journal_of, parse_journal
from triage.checks.facts.log import Line
from triage.checks.facts.log_lines import parse_log
from triage.checks.facts.log_stamps import Now
from triage.checks.facts.paths import is_plain, paths_in
from triage.checks.facts.texts import Text
from triage.checks.facts.unit_files import SYSTEM_PROGRAM, readable
from triage.core.models import Evidence
from triage.core.regex import Regex
from triage.core.values import value_class

_TAIL_BYTES = 8192
_LONGEST_RUN = 30  # lines
_CRON_JOURNAL = "journalctl -t CRON -t CROND -t cron -t crond -n 2000 -o short-unix --no-pager"
_ENCODED = "Content-Transfer-Encoding: quoted-printable"
# Only cron's own messages leave the target, and without the headers that list the job's environment.
_ONLY_CRONS = (
    "/^From / {own = 0; head = 1; from = $0} head && /^Subject: Cron / {own = 1; print from; print} "
    f"own && (!head || /^{_ENCODED}/) {{print}} /^$/ {{head = 0}}"
)
_LISTED = Regex(r"(\d{1,11})\.\d++ (\d{1,20}) (/.*)")
_SCRIPT = Regex(r".*\.(?:sh|bash|py|pl|rb|php|js)|.*/(?:s?bin|scripts?|cron[\w.]*)/[^/]+|/opt/.*/[\w-]+")


@value_class
class Run:
    source: str  # where its words were found
    ended: float  # in seconds since 1970
    lines: Sequence[Line]


@value_class
class Product:
    path: str
    size: int
    modified: int
    evidence: tuple[Evidence, ...]


def scripts_of(task: Task) -> Reading[list[Text]]:
    """Those that its command names, and those that they name."""
    (line,) = expanded([task.command])
    folder = re.search(r"\bcd (/[\w./-]++)", line)
    relative = re.findall(r"(?<!\S)(?:\./[\w./-]++|\w[\w/-]*+\.(?:sh|py|pl|rb|php|js)\b)", line) if folder else []
    paths = [*paths_in(line), *(posixpath.normpath(f"{folder[1]}/{name}") for name in relative if folder)]
    first = yield from readable(path for path in paths if path == line.split()[0] or _is_script(path))
    named = (path for script in first for text in expanded(script.lines) for path in paths_in(text))
    return [*first, *(yield from readable(path for path in named if _is_script(path) and path not in paths))]


def _is_script(path: str) -> bool:
    return _SCRIPT.fullmatch(path) is not None and not SYSTEM_PROGRAM.match(path)


def logged_run(path: str, now: Now) -> Reading[Run | None]:
    if not (file := (yield from stat_files([path])).get(path)) or not file.is_regular or not file.size:
        return None
    tail = yield from read(command("tail", "-c", _TAIL_BYTES, path))
    if tail.denied and not tail.ok:
        tail.mark_unanswered()
    whole_lines = lines_of(tail.seen)[file.size > _TAIL_BYTES :]
    return Run(path, file.modified, last_run_in(parse_log(tail, now, whole_lines)))


def last_run_in(lines: Sequence[Line]) -> Sequence[Line]:
    """A log has no mark between runs. But runs end alike, so the one before ended with a line like the last."""
    lines = lines[-_LONGEST_RUN:]
    shapes = [re.sub(r"\d++", "0", line.message) for line in lines]
    ends = [index for index, shape in enumerate(shapes[:-1]) if shape == shapes[-1]]
    return lines[ends[-1] + 1 :] if ends else lines


def journaled_run(task: Task) -> Reading[Run | None]:
    entries = parse_journal((yield from journal_of(task.name)))
    starts = [index for index, entry in enumerate(entries) if entry.is_systemds and entry.text.startswith("Starting ")]
    last = entries[starts[-1] :] if starts else entries
    return Run("its journal", last[-1].time, [entry.line for entry in last if not entry.is_systemds]) if last else None


def mailed_run(task: Task, now: Now) -> Reading[Run | None]:
    """From the mailbox of the job's user, of MAILTO or of root, wherever an alias may have sent it."""
    table = task.place.file.content if task.place else ""
    users = {task.user, "root", "mail", "nobody", *re.findall(r"(?m)^MAILTO=\W?([\w.-]++)", table)}
    boxes = yield from stat_files(sorted(filter(is_plain, (f"/var/mail/{user}" for user in users))))
    mails = yield from together(read(f"{command('tail', '-c', 65536, box)} | awk '{_ONLY_CRONS}'") for box in boxes)
    runs = [run for mail in mails for subject, run in parse_cron_mail(mail, now).items() if _is_about(subject, task)]
    return max(runs, key=lambda run: run.ended, default=None)


def parse_cron_mail(mail: Output, now: Now) -> dict[str, Run]:
    """The last message about each command."""
    runs: dict[str, Run] = {}
    for message in re.split(r"(?m)^(?=From )", mail.seen)[1:]:
        envelope, _, rest = message.partition("\n")
        subject, _, body = rest.partition("\n")
        try:
            sent = timegm(time.strptime(envelope[-24:], "%a %b %d %H:%M:%S %Y")) - now.offset
        except ValueError:
            mail.mark_unparsed(envelope)
        else:
            runs[subject.partition("> ")[2].strip()] = Run("the mail from cron", sent, _lines_in(body, mail))
    return runs


def _lines_in(body: str, mail: Output) -> list[Line]:
    """Debian's cron wraps and escapes long lines. The first part of one serves as its proof."""
    if not body.startswith(_ENCODED):
        return [Line(line, line, mail) for line in lines_of(body) if line.strip()]
    printed = filter(str.strip, re.split(r"(?<!=)\n", body.removeprefix(_ENCODED)))
    return [
        Line(quopri.decodestring(line.encode()).decode(errors="replace"), line.partition("\n")[0], mail)
        for line in printed
    ]


def _is_about(subject: str, task: Task) -> bool:
    """A long subject is folded, and cron ends it at a %."""
    return len(subject) > 3 and task.command.replace("\\%", "%").startswith(subject.replace("\\%", "%"))


def last_run(task: Task, scripts: Sequence[Text], now: Now) -> Reading[Run | None]:
    """From wherever it spoke last."""
    lines = expanded(line for script in scripts for line in script.lines)
    own_logs = [path for line in lines for path in re.findall(r"(?:>>? ?|tee -a )(/[\w./-]*log)(?!\S)", line)]
    logged, other = yield from gather(
        together(logged_run(path, now) for path in dict.fromkeys([task.log, *own_logs]) if is_plain(path)),
        journaled_run(task) if task.timer else mailed_run(task, now),
    )
    runs = sorted((run for run in (*logged, other) if run and run.lines), key=lambda run: run.ended)
    same = [run for run in runs if runs[-1].ended - run.ended < 10]  # its two streams may go to different places
    if not same:
        return None
    lines_said = [line for run in same for line in run.lines]
    return replace(same[-1], source=" and ".join(run.source for run in same), lines=lines_said)


def cron_journal() -> Reading[list[Entry]]:
    return parse_journal((yield from read(_CRON_JOURNAL, about="cron's log")))


def last_start(task: Task, entries: Sequence[Entry]) -> Entry | None:
    mark = f"({task.user}) CMD ("
    starts = (entry for entry in reversed(entries) if entry.text.startswith(mark))
    return next((entry for entry in starts if _is_about(entry.text[len(mark) : -1].strip(), task)), None)


def products_at(path: str) -> Reading[list[Product]]:
    """The newest few: the file, those that fit a name with a *, or those in the folder."""
    folder, name = posixpath.split(path)
    where = (folder, "-maxdepth", 1, "-name", name) if "*" in name else (path, "-maxdepth", 2)
    asked = command("find", "-H", *where, "-type", "f", "-printf", r"%T@ %s %p\n")
    listing = yield from read(f"{asked} | sort -rn | head -n 4", timeout=10)
    if listing.denied:
        listing.mark_unanswered()
    rows = filter(None, map(_LISTED.fullmatch, listing.lines))
    return [Product(row[3], int(row[2]), int(row[1]), listing.quote(row[0])) for row in rows]
