"""Archiving beside a running service."""

from tests.support.journal import archive, finished, opened_app


def test_the_routes_say_where_a_session_went_and_the_service_goes_on(serve, short_sweep):
    caller = serve().caller("approver")
    with opened_app() as app:
        waiting = caller.start()
        shown = caller.pending(waiting)
        gone = f"/sessions/{finished(app).id}"
        assert len(caller.get("/sessions").json()) == 2
        assert archive(app).archived == 1
    answers = [caller.get(gone + route) for route in ("", "/journal", "/events", "/remediations")]
    for answer in (*answers, caller.post(f"{gone}/messages", json={"text": "Why?"})):
        assert (answer.status_code, answer.json()["detail"].endswith(".jsonl.gz")) == (410, True)
    assert len(caller.get("/sessions").json()) == 1
    caller.decide(waiting, shown)
    assert caller.wait(waiting, "completed")["remediations"][0]["status"] == "verified"
