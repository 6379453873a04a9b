"""The typed facts and the plain answers that are read from a person's words."""

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from triage.core.models import Evidence
from triage.interview.facts import TOPICS, chosen, contradicts, findings_from, objection, stated
from triage.interview.language import yes_or_no


@pytest.mark.parametrize(
    ("meaning", "answers"),
    [
        (True, ["yes", "Y", "1", "1.", "Yeah, it is", "it does", "YES!!", "yes there is smoke"]),
        (
            False,
            ["no", "2", "Nope.", "no smoke", "it isn\u2019t", "no, nothing like that", "No, it's fine", "no it doesnt"],
        ),
        (False, ["no, it's just dust", "No, that was a figure of speech", "no, I meant the smoke test"]),
        (False, ["no, I meant it is busy", "No, that was just the traffic spike", "no - it's just slow", "nah, load"]),
        (None, ["", "3", "maybe", "no idea", "not sure", "yes and no", "no, but it smells", "I don't think so", "no?"]),
        (None, ["no smoke, but it smells burnt", "no smoke, it smells burnt", "not any more", "no it is smoking"]),
    ],
)
def test_yes_or_no(meaning, answers):
    assert {answer: yes_or_no(answer) for answer in answers} == dict.fromkeys(answers, meaning)


@pytest.mark.parametrize(
    ("topic", "value", "quote", "message", "asked", "check"),
    [
        ("power", "none", "won't turn on", "It WON\u2019T turn  on", "", None),
        ("power", "none", "no", "no", "power", None),
        ("power", "none", "2", "2", "power", None),
        ("power", "none", "refuses to start", "the box refuses to start", "", None),
        ("power", "on", "it powers on", "It didn't yesterday, but now it powers on", "", None),
        ("display", "none", "yes", "yes", "Is the screen blank?", None),
        ("lights", "none", "no lights", "no lights or beeps", "", None),
        ("beeps", "none", "no lights or beeps", "no lights or beeps", "", None),
        ("beeps", "3", "three beeps", "I hear three beeps", "", None),
        ("beeps", "some", "three beeps", "I hear three beeps", "", None),
        ("beeps", "3", "one long and two short beeps", "one long and two short beeps", "", None),
        ("since", "2 days", "two days ago", "it started two days ago", "", None),
        ("since", "days", "yesterday", "yesterday", "since", None),
        ("worsening", "no", "not getting worse", "it's not getting worse", "", None),
        ("colour", "red", "red", "red", "", "value"),
        ("power", "sideways", "on", "on", "", "value"),
        ("power", "none", "it is dead", "it is slow", "", "presence"),
        ("power", "none", "no", "I know", "power", "presence"),
        ("power", "none", "", "no", "power", "presence"),
        ("power", "on", "turn on", "it doesn't turn on", "", "polarity"),
        ("power", "on", "no", "no", "power", "polarity"),
        ("lights", "amber", "amber light", "there is no amber light", "", "polarity"),
        ("lights", "none", "no amber light", "there is no amber light", "", "polarity"),
        ("lights", "red", "green light", "a green light", "", "polarity"),
        ("display", "none", "black", "the screen is not black", "display", "polarity"),
        ("display", "normal", "yes", "yes", "Is the screen blank?", "polarity"),
        ("worsening", "yes", "getting worse", "it isnt getting worse", "", "polarity"),
        ("power", "none", "no", "no", "beeps", "subject"),
        ("power", "none", "no", "no", "", "subject"),
        ("power", "on", "powers on", "my other laptop powers on", "", "subject"),
        ("power", "none", "won't turn on", "the monitor won't turn on", "", "subject"),
        ("lights", "red", "red light", "the router has a red light", "", "subject"),
        ("since", "3 years", "3 years ago", "I bought it 3 years ago", "", "subject"),
        ("beeps", "some", "it beeps", "I think it beeps", "", "certainty"),
        ("beeps", "3", "3 beeps", "2 or 3 beeps", "", "certainty"),
        ("beeps", "none", "don't know", "I don't know", "beeps", "certainty"),
        ("display", "none", "screen is black", "what if the screen is black", "", "certainty"),
        ("lights", "amber", "amber light", "Yesterday, there was an amber light", "", "timing"),
        ("power", "on", "powered on", "it powered on last week", "", "timing"),
        ("beeps", "4", "three beeps", "three beeps", "", "numbers"),
        ("beeps", "3", "3 beeps", "13 beeps", "", "presence"),
        ("since", "2 weeks", "2 days ago", "it began 2 days ago", "", "numbers"),
        ("since", "5 days", "5 days ago", "it began 1.5 days ago", "", "numbers"),
    ],
)
def test_an_extraction_stands_or_fails_a_named_check(topic, value, quote, message, asked, check):
    reason = objection(topic, value, quote, message, TOPICS[asked].question if asked in TOPICS else asked)
    assert (reason and reason.split(":")[0]) == check


@pytest.mark.parametrize("topic", TOPICS)
def test_each_choice_is_picked_by_its_number_and_its_words(topic):
    choices = TOPICS[topic].choices
    for number, (value, label) in enumerate([*choices.items(), ("unknown", "I don't know")], 1):
        assert chosen(topic, f" {number}.\r\n") == chosen(topic, label.upper()) == value
        assert objection(topic, value, label, label, TOPICS[topic].question) is None
    assert chosen(topic, str(len(choices) + 2)) is None
    assert chosen(topic, "bananas") is None


@pytest.mark.parametrize(
    ("topic", "answer", "value"),
    [
        ("power", "yes", "on"),
        ("power", "nope, totally dead", "none"),
        ("power", "yes but the screen is black", "on"),
        ("power", "no, it turns on", None),
        ("power", "it turns on and then off", "cycles"),
        ("power", "maybe", None),
        ("power", "It is off", "none"),
        ("power", "No, it's still switched off.", "none"),
        ("power", "the server stays off", "none"),
        ("power", "its not on", "none"),
        ("power", "It is on now", "on"),
        ("power", "running", "on"),
        ("power", "it is not off", None),
        ("power", "it is off?", None),
        ("power", "I think it is off", None),
        ("power", "the monitor is off", None),
        ("lights", "they're on", "on"),
        ("lights", "They are off", "none"),
        ("display", "It is off", "none"),
        ("lights", "blinking orange", "amber"),
        ("lights", "not red", None),
        ("lights", "no", "none"),
        ("lights", "the screen is dark", None),
        ("beeps", "three times", "3"),
        ("beeps", "no", "none"),
        ("beeps", "no idea", "unknown"),
        ("display", "it's just black", "none"),
        ("display", "no", None),
        ("since", "about 2 days", "2 days"),
        ("since", "this morning", "today"),
        ("since", "not today", None),
        ("worsening", "same", "no"),
    ],
)
def test_plain_words_pick_a_choice(topic, answer, value):
    assert chosen(topic, answer) == value


@pytest.mark.parametrize(
    ("message", "facts"),
    [
        ("It won't turn on. No lights, no beeps.", {"power": "none", "lights": "none", "beeps": "none"}),
        ("fans spin but the screen stays black, 3 beeps", {"power": "on", "display": "none", "beeps": "3"}),
        ("started 2 days ago and it's getting worse", {"since": "2 days", "worsening": "yes"}),
        ("it powers on and the monitor shows no signal", {"power": "on", "display": "none"}),
        ("it worked yesterday and wont turn on", {"power": "none"}),
        ("the power light is green and the disk LED is amber", {"lights": "amber"}),
        ("maybe it beeps. My other PC won't turn on. The light was red last week.", {}),
        ("no power problems, the site is slow", {}),
        ("nginx doesn't come up: no image found. The error comes up at login", {}),
        ("Mar 3 10:01:02 web1 systemd[1]: Started beeps 2 days ago; no signal received", {}),
    ],
)
def test_a_free_message_states_facts_that_pass_the_checks(message, facts):
    found = stated(message)
    assert {topic: value for topic, value, _ in found} == facts
    assert all(quote in message and not objection(topic, value, quote, message, "") for topic, value, quote in found)


@pytest.mark.parametrize(
    ("topic", "a", "b", "expected"),
    [
        ("power", "on", "none", True),
        ("power", "unknown", "none", False),
        ("beeps", "3", "some", False),
        ("beeps", "3", "4", True),
        ("beeps", "none", "some", True),
        ("lights", "on", "amber", False),
        ("since", "2 days", "48 hours", False),
        ("since", "2 days", "days", False),
        ("since", "today", "3 weeks", True),
    ],
)
def test_contradiction(topic, a, b, expected):
    assert contradicts(topic, a, b) == contradicts(topic, b, a) == expected


@pytest.mark.parametrize(
    ("facts", "keys"),
    [
        ({}, []),
        (dict.fromkeys(TOPICS, "unknown"), []),
        ({"power": "on", "lights": "normal", "beeps": "1", "display": "normal"}, []),
        ({"power": "none", "display": "none"}, ["no_power"]),
        ({"power": "cycles"}, ["power_cycles"]),
        ({"display": "none"}, []),
        ({"power": "on", "display": "none", "beeps": "3"}, ["no_display", "beep_code"]),
        ({"lights": "amber", "display": "error"}, ["fault_light", "boot_error"]),
        ({"display": "panic"}, ["panic"]),
    ],
)
def test_findings_follow_only_from_known_facts(facts, keys):
    found = findings_from({topic: (value, Evidence(command=topic, quote=value)) for topic, value in facts.items()})
    assert [finding.key for finding in found] == [f"report.{key}" for key in keys]
    assert all(finding.evidence and finding.advice and finding.fix is None for finding in found)


CHOICES = [label for topic in TOPICS.values() for label in topic.choices.values()]
VOCABULARY = sorted({word for label in CHOICES for word in label.split()} | {"beeps", "3", "days", "\u0130", "\u00b2"})
TEXTS = st.text() | st.lists(st.sampled_from(VOCABULARY) | st.text(max_size=3), max_size=25).map(" ".join)


@seed(9)
@settings(max_examples=200, deadline=None, database=None)
@given(TEXTS, TEXTS, st.sampled_from(list(TOPICS)))
def test_any_text_is_read_without_a_crash_and_quoted_verbatim(text, other, topic):
    assert all(quote in text for _, _, quote in stated(text))
    assert yes_or_no(text) in (True, False, None)
    assert contradicts(topic, text, other) == contradicts(topic, other, text)
    assert objection(topic, chosen(topic, text) or next(iter(TOPICS[topic].choices)), text, text, other) != ""


@pytest.mark.parametrize("unit", ["a", " ", "!", "/", "no smoke, ", "no ", "3 beeps "])
def test_a_fact_is_found_after_the_longest_text(unit):
    text = (unit * 20_000)[:20_000] + "x.\nIt won't turn on"
    assert ("power", "none", "It won't turn on") in stated(text)
