"""A person as the hands and eyes."""

import base64
import io

import pytest
from PIL import Image

from tests.support.cli import at_terminal, finish, statuses, triage_cli
from tests.support.model import call, calls, edit, finding, propose, read, says

RELAY = ["run", "--relay", "--authorization", "It is mine", "--json"]
FULL = "Filesystem 1024-blocks Used Available Capacity Mounted on\r\n/dev/sda1 1000 1000 0 100% /var"


def say(text, *more):
    return triage_cli("resume", "last", "--message", text, *more, "--json").json


def ask(question):
    return calls(call("ask_operator", question=question))


def keys(report):
    return [it["key"] for it in report["findings"]]


def test_reads_are_asked_for_one_at_a_time_and_changes_are_advice(model):
    model.play(
        calls(read("df -P /var"), read("rm -r /var/log"), read("uptime")),
        calls(finding("df -P /var", "1000 0 100% /var"), propose(edit("/etc/app.conf", "debug", "info"), "sync")),
    )
    first = triage_cli(*RELAY, "--capability", "EXECUTE_RW").json
    assert (first["capability"], first["question"].endswith("\ndf -P /var")) == ("ADVISE_ONLY", True)
    assert say(f"{FULL}\npassword=hunter22")["question"].endswith("\nuptime")
    report = say("skip")
    assert ("Refused" in model.results[1], "did not run it" in model.results[2]) == (True, True)
    assert (keys(report), statuses(report)) == (["disk.full:/var", "model:1"], ["advised"])
    assert "hunter22" not in str(model.requests)
    shown = triage_cli("report", "last").stdout
    assert all(it in shown for it in ("+info", "The way back.", "no backup", "by hand"))
    assert triage_cli("fix", report["remediations"][0]["id"]).status == 1


def test_facts_are_checked_against_their_quotes(model):
    message = "There are no beeps. The other server's screen is blank. Maybe the lights are off."
    claims = [
        ("beeps", "none", "no beeps"),
        ("beeps", "3", "no beeps"),
        ("power", "on", "it is on"),
        ("display", "none", "screen is blank"),
        ("lights", "none", "the lights are off"),
    ]
    facts = [dict(zip(("topic", "value", "quote"), claim, strict=True)) for claim in claims]
    model.play(calls(call("record_facts", facts=facts)))
    report = triage_cli(*RELAY, "--symptom", message).json
    assert [(it["topic"], it["value"]) for it in report["facts"]] == [("beeps", "none")]
    assert (model.results[0].count("stays unknown"), report["outcome"]) == (4, "routine")


def test_a_contradiction_is_kept_and_no_outcome_is_given_until_it_is_settled(model):
    model.play(ask("What do you see?"), says("Check the cord."))
    triage_cli(*RELAY, "--symptom", "The server is powered on")
    torn = say("It has no power at all")
    assert (torn["outcome"], [it["value"] for it in torn["facts"]], len(model.requests)) == (None, ["on", "none"], 1)
    assert all(it in torn["question"] for it in ("powered on", "no power"))
    settled = say("It is off")
    assert ([it["value"] for it in settled["facts"]], settled["outcome"]) == (["none"], "urgent")
    assert "last word is: none" in str(model.requests[-1]["messages"][-1])


def test_after_two_unclear_answers_come_choices_and_then_it_stops(model, monkeypatch):
    monkeypatch.setenv("TRIAGE_ESCALATION_CONTACT", "the site engineer")
    model.play(ask("Are any lights on?"), ask("Look again: any lights?"))
    triage_cli(*RELAY)
    assert "1. " not in say("hmm")["question"]
    assert "1. " in say("sort of?")["question"]
    stopped = say("purple monkey")
    assert (stopped["status"], stopped["facts"], "the site engineer" in stopped["summary"]) == ("stopped", [], True)


@pytest.fixture
def photo(tmp_path):
    exif = Image.Exif()
    exif[0x010F], exif[0x0112] = "A camera at a known place", 6
    Image.new("RGB", (4000, 3000)).save(tmp_path / "screen.jpg", exif=exif, comment="A comment")
    return tmp_path / "screen.jpg"


def test_a_photo_is_sent_after_a_warning_and_counts_once_confirmed(model, photo):
    panic = "Kernel panic - not syncing: VFS"
    claim = finding("photo", panic)
    model.play(ask("Photograph the screen."), calls(claim, call("confirm_photo_reading", text=panic), claim))
    triage_cli(*RELAY)
    assert ("cannot be redacted" in say("Here", "--photo", photo)["question"], len(model.requests)) == (True, 1)
    assert panic in say("yes")["question"]
    (image,) = (it for it in model.requests[-1]["messages"][-1]["content"] if it["type"] == "image")
    sent = base64.b64decode(image["source"]["data"])
    assert (Image.open(io.BytesIO(sent)).size, b"A c" in sent) == ((1500, 2000), False)
    assert "model:1" in keys(say("Yes"))
    assert "dropped" in model.results[1]


def test_a_photo_that_is_declined_or_unusable_goes_nowhere(model, photo, tmp_path):
    model.play(ask("Photograph the screen."))
    triage_cli(*RELAY)
    (tmp_path / "notes.jpg").write_text("text")
    assert "not JPEG" in triage_cli("resume", "last", "--photo", tmp_path / "notes.jpg").stderr
    say("Here", "--photo", photo)
    assert (say("no")["status"], "base64" in str(model.requests)) == ("completed", False)


@pytest.mark.slow
def test_with_no_key_at_a_terminal_choices_and_pasted_output_work():
    terminal = at_terminal(*RELAY[:-1], "--symptom", "It is powered on")
    while terminal.expect(["leaves it for later.*:", "only a dot.*:"]) == 0:
        terminal.sendline("I don't know")
    terminal.send(FULL.replace("\r", "") + "\n\n.\n")
    terminal.expect("only a dot.*:")
    terminal.sendline("done")
    status, shown = finish(terminal)
    assert (status, "Outcome: urgent" in shown, "/var" in shown) == (0, True, True)


def test_with_no_key_an_aside_can_contradict_and_the_paste_question_ends():
    triage_cli(*RELAY)
    say("yes")
    assert say("green, but actually it has no power at all")["outcome"] is None
    report = say("2")
    for answer in ["I don't know"] * 5 + ["No space left on device", "what", "why"]:
        report = say(answer) if report["question"] else report
    assert (report["status"], "report.no_power" in keys(report)) == ("completed", True)


def test_the_report_lists_the_choices_of_the_open_question():
    report = triage_cli(*RELAY, "--symptom", "It smells odd, like burning maybe").json
    assert (report["choices"], report["question"].endswith("\n1. Yes\n2. No")) == (["Yes", "No"], True)
    report = say("No")
    assert report["question"].endswith("\n".join(f"{n}. {it}" for n, it in enumerate(report["choices"], start=1)))
    assert len(report["choices"]) > 2
