import threading

import pytest

from triage.core.redaction import MARKER, Redactor
from triage.core.redaction.ahead import RedactingAhead


class Watched(Redactor):
    def __init__(self):
        super().__init__()
        self.in_the_main_thread = []

    def redact(self, text):
        self.in_the_main_thread.append(threading.current_thread() is threading.main_thread())
        if text == "breaks":
            raise ValueError(text)
        return super().redact(text)


def test_what_was_expected_is_redacted_once_and_elsewhere_and_the_rest_when_asked_for():
    redactor, short, long = Watched(), "password=tide-Lamp-71", "password=tide-Lamp-71" + "\n" * 140_000
    with RedactingAhead(redactor) as ahead:
        ahead.expect(short, long, short)
    assert [ahead.redact(text).strip() for text in (short, long, f" {short}")] == [f"password={MARKER}"] * 3
    assert redactor.in_the_main_thread == [False, True, True]


def test_a_text_that_could_not_be_redacted_is_never_handed_out():
    with RedactingAhead(Watched()) as ahead:
        ahead.expect("breaks")
    with pytest.raises(ValueError, match="breaks"):
        ahead.redact("breaks")
