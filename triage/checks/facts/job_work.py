"""One job with all that can be seen of its work."""

import posixpath
import re
from collections.abc import Sequence

from triage.checks.engine import Reading, gather, together
from triage.checks.facts.job_runs import Product, Run, last_run, products_at, scripts_of
from triage.checks.facts.job_scripts import expanded, may_be_a_product, named_paths, written_paths
from triage.checks.facts.jobs import Task
from triage.checks.facts.log_stamps import Now
from triage.checks.facts.paths import paths_in
from triage.checks.facts.texts import Text
from triage.core.regex import Regex
from triage.core.values import value_class

_MOST_TARGETS = 8
_COMMON = Regex(
    r"cron|local|sbin|root|null|bash|python|flock|lock|home|every|daily|night|hour|week|month|file|that|with|have|from"
    r"|this|then|test|exec|data|time|date|since|when|does|system|serv|shar|http|last|fail|erro|work|runs|http"
)
_NO_OUTPUT = Regex(r"/(?:etc|usr|bin|sbin|lib)/.*|.*\.(?:sh|py|pl|rb|php|js|conf|cnf|env|ini)")


@value_class
class Work:
    task: Task
    scripts: Sequence[Text]
    lines: Sequence[str]  # its command and its scripts, expanded
    targets: Sequence[str]  # what it should write
    products: Sequence[Product]  # at the target that was written last, the newest first
    run: Run | None


def work_of(task: Task, now: Now, symptom: str = "") -> Reading[Work]:
    scripts = yield from scripts_of(task)
    settings = [line for line in task.place.file.lines if re.match(r"\w+=", line)] if task.place else []
    lines = expanded([*settings, task.command, *(line for script in scripts for line in script.lines)])
    targets = _targets(lines, symptom)[:_MOST_TARGETS]
    listings, run = yield from gather(together(map(products_at, targets)), last_run(task, scripts, now))
    products = max(filter(None, listings), key=lambda listing: listing[0].modified, default=[])
    return Work(task, scripts, lines, targets, products, run)


def speaks_of(symptom: str, text: str) -> bool:
    """Whether they share a telling word, in any of its forms."""
    words = {word[:6].removesuffix("s") for word in re.findall(r"[a-z]{4,}", text.lower()) if not _COMMON.match(word)}
    return any(word[:6].removesuffix("s") in words for word in re.findall(r"[a-z]{4,}", symptom.lower()))


def _targets(lines: Sequence[str], symptom: str) -> list[str]:
    """A program that is no shell script shows only the paths that it names, so the symptom must choose among them."""
    written = written_paths(lines)
    named = [path for path in named_paths(lines) if may_be_a_product(path) and not _NO_OUTPUT.fullmatch(path)]
    told = [path for path in paths_in(symptom) if any(f"{path}/".startswith(f"{own}/") for own in named)]
    programs = {word for line in lines for word in line.split()[:1]}
    spoken_of = [path for path in named if path not in programs and speaks_of(symptom, posixpath.basename(path))]
    return written or told or spoken_of
