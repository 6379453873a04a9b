"""The one door for findings: each must quote output that the journal holds."""

import re
from collections.abc import Mapping, Sequence

from triage.core.errors import Refused
from triage.core.events import Read
from triage.core.gate.queries import abridged
from triage.core.models import Evidence, Finding
from triage.core.redaction import MARKER

_SHORTEST_QUOTE = 8  # characters other than spaces; a whole line may be shorter


class Quotable:
    """The reads of a session, indexed once for any number of findings."""

    def __init__(self, reads: Mapping[int, Read]) -> None:
        self._reads = reads
        self._runs: dict[str, list[int]] = {}
        self._texts: dict[int, tuple[set[str], str]] = {}
        for seq, read in reads.items():
            for command in _names_of(read):
                self._runs.setdefault(command, []).append(seq)

    def substantiated(self, finding: Finding) -> Finding:
        """The finding, with each quote tied to its read. Raises Refused if any is not there."""
        return finding.model_copy(update={"evidence": self.traced(finding.evidence)})

    def traced(self, evidence: Sequence[Evidence]) -> tuple[Evidence, ...]:
        if not evidence:
            raise Refused("It needs evidence: a command that ran in this session, and a quote of its output.")
        return tuple(map(self._traced, evidence))

    def _traced(self, evidence: Evidence) -> Evidence:
        quote = _squeezed(evidence.quote)
        if not (runs := self._runs.get(_squeezed(evidence.command))):
            raise Refused(f"`{evidence.command}` did not run in this session. Give the command exactly as it was run.")
        for seq in reversed(runs):
            lines, text = self._text_of(seq)
            if quote not in lines and quote not in text:
                continue
            substance = quote.replace(MARKER, "").replace(" ", "")
            enough = len(substance) >= _SHORTEST_QUOTE or quote in lines
            if not enough or not any(map(str.isalnum, substance)):
                raise Refused(f"The quote `{quote}` is too slight to prove anything. Quote the whole line.")
            return Evidence(command=self._reads[seq].command, quote=evidence.quote.strip(), seq=seq)
        raise Refused(f"`{evidence.command}` did not print `{quote[:200]}`. Quote its output exactly.")

    def _text_of(self, seq: int) -> tuple[set[str], str]:
        if seq not in self._texts:
            text = printed(self._reads[seq])
            self._texts[seq] = set(map(_squeezed, text.splitlines())), _squeezed(text)
        return self._texts[seq]


def _names_of(read: Read) -> set[str]:
    """A part of a list of commands stands for the whole, which is then what the finding cites."""
    if not read.ran:
        return set()
    shown = abridged(read.command)
    return {read.ran, *map(_squeezed, (read.command, shown, *re.split(r";|&&|\|\|", shown)))} - {""}


def printed(read: Read) -> str:
    """All that can be quoted from a read. That it never came back, or ended without a word, is evidence too."""
    if read.timed_out:
        return f"{read.text}\n[timed out]"
    is_silent = read.exit_code is not None and not any(map(str.isalnum, read.text.replace(MARKER, "")))
    return f"{read.text}\n{ending_of(read)}" if is_silent else read.text


def ending_of(read: Read) -> str:
    return f"[exit status {read.exit_code}]"


def _squeezed(text: str) -> str:
    return " ".join(text.split())
