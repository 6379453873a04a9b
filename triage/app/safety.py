"""Advice for a person whose words mention danger."""

MAX_TYPED_LENGTH = 20_000


def safety_advice(text: str) -> list[str]:
    """For words that mention danger. It needs no session, so no other mistake can keep it from the person."""
    if not text:
        return []
    from triage.interview.danger import screen

    mentions = [it for end in (text[:MAX_TYPED_LENGTH], text[-MAX_TYPED_LENGTH:]) for it in screen(end)]
    reported = [it.danger.advice for it in mentions if it.certain]
    return list(dict.fromkeys(reported or [f"{it.danger.question} If so: {it.danger.advice}" for it in mentions]))
