"""`GET /sessions/{id}/report`."""

from tests.support.cli import triage_cli


def test_a_viewer_gets_the_documents_that_the_command_line_prints(short_sweep, serve):
    session = triage_cli("run", "--mock", "--scenario", "healthy", "--json").json["session_id"]
    printed = {form: triage_cli("report", session, "--format", form).stdout for form in ("markdown", "html")}
    viewer, path = serve().caller("viewer"), f"/sessions/{session}/report"
    for form, document in printed.items():
        answer = viewer.get(path, params={"format": form})
        assert (answer.text, answer.headers["content-type"]) == (document, f"text/{form}; charset=utf-8")
        assert answer.headers["content-security-policy"].startswith("default-src 'none'; style-src 'unsafe-inline';")
    assert viewer.get(path, params={"format": "pdf"}).status_code == 422
    assert viewer.get("/sessions/0123456789ab/report").status_code == 404
