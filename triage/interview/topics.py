"""What Triage asks a person, in the order in which to ask it."""

from dataclasses import dataclass

UNKNOWN, DONT_KNOW = "unknown", "I don't know"


@dataclass(frozen=True)
class Topic:
    question: str
    choices: dict[str, str]


# Its answer decides between asking for output, and asking about the topics below.
WHETHER_IT_RUNS = Topic(
    "Is the machine up, so that you can log in and type commands?",
    {"yes": "Yes, it runs", "no": "No, it is dead or does not finish starting"},
)

TOPICS: dict[str, Topic] = {
    "power": Topic(
        "Does the machine power on when you press its button?",
        {
            "on": "Yes, it starts and stays on",
            "none": "No, nothing happens",
            "cycles": "It starts, then goes off again",
        },
    ),
    "lights": Topic(
        "Are any lights lit on the machine itself, and in what colour?",
        {
            "normal": "Green, blue or white",
            "none": "No lights",
            "amber": "Amber or orange",
            "red": "Red",
            "on": "Lit, but I cannot tell the colour",
        },
    ),
    # In this order, someone who types 1, 2 or 3 as a count still picks a true answer.
    "beeps": Topic(
        "Does the machine beep when you switch it on?",
        {"1": "One beep", "2": "Two beeps", "some": "More beeps, or a repeating pattern", "none": "No beeps"},
    ),
    "display": Topic(
        "What does the screen show?",
        {
            "normal": "The usual picture",
            "none": "Nothing, or 'no signal'",
            "error": "An error while it starts",
            "panic": "A kernel panic or a crash screen",
        },
    ),
    "since": Topic(
        "When did the trouble start?",
        {"today": "Today", "days": "In the last few days", "longer": "A week ago or more"},
    ),
    "worsening": Topic("Is it getting worse?", {"yes": "Yes, it is getting worse", "no": "No, it stays the same"}),
}
