"""A relay session over HTTP, where a clicked choice arrives as its words."""

from tests.support.conversation import df


def test_choices_pastes_and_a_cure_after_the_end(serve):
    caller = serve().caller()
    path = caller.start("relay", symptom="It is broken")

    def say(text, status="awaiting_answer"):
        assert caller.post(f"{path}/messages", json={"text": text}).status_code == 200
        return caller.wait(path, status)

    first = caller.wait(path, "awaiting_answer")
    assert (first["outcome"], caller.get("/sessions").json()[0]["outcome"]) == (None, None)
    assert say(first["choices"][0])["choices"] == []
    assert say(df(100))["outcome"] == "urgent"
    say("done", "completed")
    report = say(df(40), "completed")
    assert (report["outcome"], report["findings"][0]["resolved"]) == ("routine", True)
    assert "resolved" in [moment["kind"] for moment in report["timeline"]]
