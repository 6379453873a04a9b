"""A view: a fact made readable. It is a named read that code has written, the same for the model and for a person."""

from collections.abc import Callable

from triage.checks.engine.check import Case
from triage.checks.engine.reading import Reading
from triage.core.history import History
from triage.core.values import value_class


@value_class
class Question:
    case: Case  # for the identity, and for gaps
    subject: str = ""
    since: float | None = None  # in seconds since 1970
    history: History | None = None


@value_class
class View:
    name: str
    summary: str  # one sentence, which also says what a subject may be
    answer: Callable[[Question], Reading[list[str]]]
