"""The checks that a site has installed, under the entry point `triage.checks`."""

import re
import sys
import threading
from collections.abc import Iterable
from contextlib import redirect_stdout
from dataclasses import replace
from functools import cache
from importlib.metadata import EntryPoint, entry_points

from triage.checks.engine import Case, Check, Reading
from triage.core.text import one_line

_LOADING = threading.Lock()


def installed_checks(taken: Iterable[str]) -> list[Check]:
    """One for each entry point. A plug-in that cannot be used gives a check that only says so."""
    with _LOADING:
        return _load_all(tuple(taken))


@cache
def _load_all(taken: tuple[str, ...]) -> list[Check]:
    names, checks = set(taken), []
    for entry in sorted(entry_points(group="triage.checks"), key=lambda entry: (entry.name, entry.value)):
        try:
            check = _loaded(entry, names)
        except (Exception, SystemExit) as error:
            check = _broken(entry, error)
        names.add(check.name)
        checks.append(check)
    return checks


def _loaded(entry: EntryPoint, taken: set[str]) -> Check:
    with redirect_stdout(sys.stderr):  # stdout may be holding JSON
        check = entry.load()
    if not isinstance(check, Check):
        raise TypeError(f"the entry point must name a triage.Check, and names a {type(check).__name__}")
    if not isinstance(check.name, str) or not check.name or check.name in taken:
        raise ValueError(f"its check needs a name of its own, which {check.name!r} is not")
    re.compile(check.symptoms)
    return replace(check, plugin=_label(entry))


def _broken(entry: EntryPoint, error: BaseException) -> Check:
    name = f"plug-in {_label(entry)}"
    reason = f"it could not be loaded ({type(error).__name__}: {one_line(str(error), 200)}). Mend or uninstall it."

    def admit_it(case: Case) -> Reading[None]:
        case.unchecked(name, reason, emergency=True)
        yield from ()

    return Check(name, admit_it)


def _label(entry: EntryPoint) -> str:
    return f"{entry.name} ({entry.value})"
