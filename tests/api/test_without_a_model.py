"""A host that the settings keep from models, and a follow-up question about it."""

from triage.app.settings import config_file


def test_a_request_lifts_no_ban_and_a_follow_up_leaves_the_summary(serve, model, short_sweep):
    config_file().parent.mkdir(parents=True)
    config_file().write_text('[hosts."pay*"]\nbrain = "rules"')
    caller = serve("pay1 triage_mock=healthy").caller()
    path = caller.start(target="pay1", brain="claude")
    before = caller.wait(path, "completed")
    answer = caller.post(f"{path}/messages", json={"text": "Why is it slow?"}).json()
    assert answer["reply"].startswith("There is no model in this session")
    assert (answer["status"], answer["summary"], model.requests) == ("completed", before["summary"], [])
