"""What a person does to a session over HTTP, with no shell."""

from triage.api import streams


def ids_in(answer):
    return [int(line.removeprefix("id: ")) for line in answer.text.split("\n") if line.startswith("id: ")]


def test_events_that_are_not_followed_end_at_once_and_take_no_stream(serve, short_sweep, monkeypatch):
    caller = serve().caller()
    path = caller.start()
    caller.pending(path)
    monkeypatch.setattr(streams, "MAX_STREAMS", 0)
    monkeypatch.setattr(streams, "_PAGE", 4)
    length = len(caller.get(f"{path}/journal").text.splitlines())
    for after in (0, 5, length, length + 9):
        answer = caller.get(f"{path}/events?follow=false", headers={"Last-Event-ID": str(after)})
        assert (answer.status_code, ids_in(answer)) == (200, list(range(after + 1, length + 1)))
        assert answer.headers["Content-Type"].startswith("text/event-stream")
    assert (answer.text, caller.get(f"{path}/events").status_code) == ("", 429)
