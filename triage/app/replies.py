"""What Triage itself says to a message, where there is no model to answer it."""

from triage.app.wiring import Wiring
from triage.core.state import State


def reply_without_a_model(message: str, state: State, wiring: Wiring) -> str:
    """Empty where the words are for someone: a model, an open question, the danger screen, or a relay's rules."""
    if not message or wiring.uses_claude(state) or state.question or state.danger_is_possible:
        return ""
    from triage.interview.danger import screen

    if screen(message) or (state.testimony.is_evidence and not message.endswith("?")):
        return ""
    sentences = ["There is no model in this session, and the rules cannot answer questions. Your message is journaled."]
    if state.status == "awaiting_approval":
        sentences.append("The change goes on waiting, and its card has all that the rules know of it.")
    if wiring.settings.for_host(state.created.target).brain != "rules":
        sentences.append("To ask a model, start a new run with --brain claude.")
    return " ".join(sentences)
