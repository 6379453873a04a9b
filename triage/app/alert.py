"""One alert as Alertmanager sends it: what it is known by, which host it is about, and its words."""

import hashlib
import json
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import lru_cache
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field, TypeAdapter, ValidationError

from triage.core.redaction import Redactor
from triage.core.redaction.syntax import MARKER
from triage.core.text import ends_of, one_line
from triage.interview.danger import screen

HOST_LABELS = ("host", "hostname", "nodename", "node", "instance")
_LONGEST_TEXT = 18_000
_SHORTEST_SECRET = 4
_TIME = TypeAdapter(datetime)


def _as_text(value: object) -> str:
    """Senders other than Alertmanager also put numbers and nulls where it has text."""
    if value is None:
        return ""
    return value.encode(errors="replace").decode() if isinstance(value, str) else json.dumps(value)


Text = Annotated[str, BeforeValidator(_as_text)]
Status = Annotated[
    Literal["firing", "resolved"], BeforeValidator(lambda value: _as_text(value).strip().lower() or "firing")
]


class Alert(BaseModel):
    status: Status = "firing"
    labels: dict[Text, Text]
    annotations: Annotated[dict[Text, Text], BeforeValidator(lambda value: value or {})] = {}
    fingerprint: Text = ""
    starts_at: Text = Field("", alias="startsAt")

    @property
    def start(self) -> datetime | None:
        """None if it gives none that can be read. Go writes a time that was never set as the year 1."""
        try:
            start = _TIME.validate_python(self.starts_at.strip())
        except ValidationError:
            return None
        return start.replace(tzinfo=start.tzinfo or UTC) if start.year > 1 else None

    def series(self, host: str) -> str:
        """What all of this alert's firings have in common. It is a hash, since labels may hold secrets."""
        known_by = self.fingerprint.strip().lower() or sorted(self.labels.items())
        unreadable_start = "" if self.start or self.starts_at.startswith("0001-") else self.starts_at
        return hashlib.sha256(json.dumps([host, known_by, unreadable_start]).encode()).hexdigest()[:32]

    def host_names(self) -> Iterator[str]:
        """What its labels may call its host, the likeliest first."""
        for label in filter(None, map(self.labels.get, HOST_LABELS)):
            yield label[:300]
            yield re.sub(r"^\w+://|(?<!:):\d+(?=/|$)|/.*", "", label[:300].strip()).strip("[]")

    def name(self, redactor: Redactor) -> str:
        return one_line(redactor.redact(self.labels.get("alertname") or "Alert"), 100)

    def text(self, redactor: Redactor) -> str:
        """On one line, and redacted before anything is cut or joined."""
        words = " ".join(self.annotations.get(name, "") for name in ("summary", "description", "message")).strip()
        labels = {name: value for name, value in self.labels.items() if name != "alertname"}
        secret = _secret_among(labels, redactor)
        for name in secret[:100]:  # a template often spells the labels out again
            if len(labels[name]) >= _SHORTEST_SECRET:
                words = words.replace(labels[name], MARKER)
        listed = ", ".join(f"{name}={value}" for name, value in (labels | dict.fromkeys(secret, MARKER)).items())
        text = f"{self.name(redactor)}: {redactor.redact(words) or 'firing'} ({redactor.redact(listed)})"
        return " ".join(ends_of(text, _LONGEST_TEXT).split())


@lru_cache(16)  # a lone alert is also its session's symptom, and the screen is dear
def dangers_in(text: str) -> frozenset[tuple[str, bool]]:
    """The code of each, and whether it is certain."""
    return frozenset((mention.danger.code, mention.certain) for mention in screen(text))


def _secret_among(labels: dict[str, str], redactor: Redactor) -> list[str]:
    """Within a line of labels, the redactor could not tell where a value with spaces or commas ends."""
    quoted = "\n".join(f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in labels.items())
    masked = set(redactor.redact(quoted).splitlines())
    return [name for name in labels if f'{name}="{MARKER}"' in masked]
