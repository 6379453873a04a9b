"""How a check asks for reads. It yields them, so that all checks share each round trip:

space = yield from read("df -PT")
"""

import shlex
from collections.abc import Generator, Iterable
from typing import Any, TypeVar, overload

from triage.checks.engine.output import SWEEP_CAP, Incomplete, Output
from triage.core.gate.lexer import MAX_COMMAND_LENGTH
from triage.core.reader import Probe

T = TypeVar("T")
A = TypeVar("A")
B = TypeVar("B")
C = TypeVar("C")
D = TypeVar("D")
Reading = Generator[list[Probe], list[Output], T]

_ROOM_FOR_ARGUMENTS = MAX_COMMAND_LENGTH - 1024


def command(*words: object) -> str:
    """A command line in which each word stays one word, whatever it holds."""
    return shlex.join(map(str, words))


def read(command: str, *, about: str = "", timeout: float | None = None) -> Reading[Output]:
    """`about` names the gap, should the output not be whole. By default that has the check's name."""
    (output,) = yield from read_all(command, about=about, timeout=timeout)
    return output


def read_all(*commands: str, about: str = "", timeout: float | None = None) -> Reading[list[Output]]:
    if not commands:
        return []
    return (yield [Probe(command, about, timeout, SWEEP_CAP) for command in commands])


def read_batched(
    start: str, arguments: Iterable[str], *, about: str = "", timeout: float | None = None
) -> Reading[list[Output]]:
    """Gives any number of arguments to a command, in as few runs of it as their length allows."""
    batches: list[list[str]] = []
    room = 0
    for word in map(shlex.quote, arguments):
        if len(word) >= room:
            batches.append([start])
            room = _ROOM_FOR_ARGUMENTS
        batches[-1].append(word)
        room -= len(word) + 1
    return read_all(*map(" ".join, batches), about=about, timeout=timeout)


def together(readings: Iterable[Reading[T]]) -> Reading[list[T]]:
    """Runs several readings in step, and returns what each returned."""
    running = dict(enumerate(readings))
    returned: dict[int, T] = {}
    answers: dict[int, list[Output]] = {}
    while True:
        asked = {}
        for index, reading in running.items():
            try:
                asked[index] = reading.send(answers[index]) if index in answers else next(reading)
            except StopIteration as finished:
                returned[index] = finished.value
        if not asked:
            return [returned[index] for index in sorted(returned)]
        outputs = iter((yield [probe for probes in asked.values() for probe in probes]))
        answers = {index: [next(outputs) for _ in probes] for index, probes in asked.items()}
        running = {index: running[index] for index in asked}


@overload
def gather(a: Reading[A], b: Reading[B], /) -> Reading[tuple[A, B]]: ...
@overload
def gather(a: Reading[A], b: Reading[B], c: Reading[C], /) -> Reading[tuple[A, B, C]]: ...
@overload
def gather(a: Reading[A], b: Reading[B], c: Reading[C], d: Reading[D], /) -> Reading[tuple[A, B, C, D]]: ...
def gather(*readings: Reading[Any]) -> Reading[tuple[Any, ...]]:
    """`together`, for readings of different types."""
    return tuple((yield from together(readings)))


def unless_incomplete(reading: Reading[T]) -> Reading[T | None]:
    """What it returns, or None if it needed the whole of an output that is not whole."""
    try:
        return (yield from reading)
    except Incomplete:
        return None


def separately(readings: Iterable[Reading[object]]) -> Reading[None]:
    """Runs lines of reasoning in step. One that meets an incomplete output ends, and the others go on."""
    yield from together(map(unless_incomplete, readings))


def first_of(readings: Iterable[Reading[T | None]]) -> Reading[T | None]:
    """Runs them in turn, until one returns something."""
    for reading in readings:
        if (result := (yield from unless_incomplete(reading))) is not None:
            return result
    return None
