"""How the questions that code asks are worded."""

from triage.core.events import Raised
from triage.core.testimony import Testimony
from triage.interview.danger import DANGERS
from triage.interview.facts import TOPICS

_PHOTO = (
    "A photo cannot be redacted: all that it shows, passwords and people too, goes to the model's provider. "
    "It has been scaled down and stripped of its metadata. Send it?"
)
_PASTE = (
    "If the machine gives you a shell or shows errors, paste some output, such as that of `dmesg | tail -n 50`, "
    "`smartctl -a /dev/sda` or `df -h`. Or answer `done`."
)


def worded(item: Raised, told: Testimony) -> str:
    kind, _, subject = item.topic.partition(":")
    choices = ["Yes", "No"]
    match kind:
        case "danger":
            question = (
                f"{DANGERS[subject].question}\nIf so: {DANGERS[subject].advice}\nNo change runs until you answer."
            )
        case "photo":
            question = _PHOTO
        case "reading":
            question = f"The model reads this from the photo:\n{item.about}\nIs that exactly right?"
        case "paste":
            return _PASTE
        case _:
            question, choices = TOPICS[subject].question, [*TOPICS[subject].choices.values(), "I don't know"]
            if kind == "settle":
                both = " and also ".join(dict.fromkeys(f'"{it.evidence.quote}"' for it in told.facts[subject]))
                question = f"You said {both}, which cannot both hold. As of now: {question}"
    again = "That was not clear to me. " * (told.tries[item.topic] > 0)
    return "\n".join([again + question, *(f"{number}. {it}" for number, it in enumerate(choices, start=1))])
