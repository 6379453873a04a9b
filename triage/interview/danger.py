"""The danger screen: what a person's words say that must end a session before anything else is tried."""

from dataclasses import dataclass

from triage.core.models import Impact
from triage.interview.danger_cues import CUES, Cue
from triage.interview.danger_words import DRIVE, HARMLESS, NAME, NOT_A_DRIVE, PHYSICAL
from triage.interview.language import NOT, Phrase, excerpt, fold, has, pattern, words, yes_or_no


@dataclass(frozen=True)
class Danger:
    code: str
    title: str
    impact: Impact
    advice: str
    avoid: str
    question: str


@dataclass(frozen=True)
class Mention:
    danger: Danger
    quote: str
    certain: bool


_CUT_POWER = "If you can do so safely, cut the power at the wall or the breaker, and switch off any UPS that feeds it."
_STAY_OFF = "Do not switch it on or charge it again until a technician has inspected it."

DANGERS: dict[str, Danger] = {
    danger.code: danger
    for danger in (
        Danger(
            "smoke",
            "Smoke from the machine",
            Impact.PHYSICAL_DANGER,
            f"{_CUT_POWER} Move everyone away. If the smoke goes on, or comes from a battery, leave, raise the alarm "
            "and call the emergency services.",
            f"Do not breathe the smoke, open the case or use water. {_STAY_OFF}",
            "Is smoke coming from this machine, or has any come from it since it was last repaired?",
        ),
        Danger(
            "fire",
            "The machine is on fire, or has been",
            Impact.PHYSICAL_DANGER,
            "Get everyone out, close the door, raise the alarm and call the emergency services. Cut the power only "
            "if the switch is on your way and well clear of the fire.",
            f"Do not use water on live equipment, carry the machine, or go back for it or its data. {_STAY_OFF}",
            "Is this machine or anything near it really on fire, or has it burned since it was last repaired?",
        ),
        Danger(
            "burning_smell",
            "The machine smells burnt, or shows heat damage",
            Impact.PHYSICAL_DANGER,
            f"{_CUT_POWER} Air the room and watch from a distance. If smoke or flame appears, leave and call the "
            "emergency services.",
            f"Do not sniff at it, touch hot parts or open the power supply. {_STAY_OFF}",
            "Does this machine give off a burning or chemical smell, or is any part of it scorched or melted?",
        ),
        Danger(
            "sparks",
            "Sparks from the machine or its supply",
            Impact.PHYSICAL_DANGER,
            "Stand clear and cut the power at the breaker, and switch off any UPS if you can reach it safely. Have an "
            "electrician check the outlet and the cable. If anything catches, leave and call the emergency services.",
            f"Do not touch the case, the plug or the cable while they are live, and do not use water. {_STAY_OFF}",
            "Have you seen sparks, or heard electrical crackling or a bang, from this machine, its cable or its plug?",
        ),
        Danger(
            "shock",
            "The machine gave an electric shock",
            Impact.PHYSICAL_DANGER,
            "Keep everyone away and cut the power at the breaker; a UPS keeps it live until that is off too. Anyone "
            "who had a shock needs medical advice: call the emergency services for burns, chest pain, trouble "
            "breathing or fainting. Have an electrician check the machine and the outlet.",
            f"Do not touch the machine, or a person who is still in contact with it, until the power is off. "
            f"{_STAY_OFF}",
            "Has this machine given anyone an electric shock or a tingle, other than a single snap of static?",
        ),
        Danger(
            "swollen_battery",
            "The battery is swollen",
            Impact.PHYSICAL_DANGER,
            "Switch the machine off and unplug the charger. Leave it on a hard surface, away from anything that "
            "burns, and have a repairer replace the battery. If it hisses, smokes or grows hot, leave and call the "
            "emergency services.",
            "Do not charge, use, press, pierce or prise out the battery, and do not put it in household waste.",
            "Is this machine's battery swollen, leaking or hissing, or is its case being pushed out of shape?",
        ),
        Danger(
            "liquid",
            "Liquid in the machine",
            Impact.PHYSICAL_DANGER,
            "With dry hands and from a dry place, cut the power at the wall, or at the breaker if the plug or the "
            "floor is wet, and switch off any UPS. Then hold a laptop's power button until it is off. Have a "
            "technician clean and dry it.",
            f"Do not touch wet equipment that is plugged in, or dry it with heat or rice. {_STAY_OFF}",
            "Has any liquid got into or onto this machine since it was last repaired?",
        ),
        Danger(
            "drive_noise",
            "A drive is clicking or grinding",
            Impact.DATA_AT_RISK,
            "Stop using the drive and check your backups. If it holds the only copy of anything that matters, switch "
            "the machine off and take the drive to a data recovery service. Otherwise replace it and restore.",
            "Do not run fsck, a self-test or a rebuild onto it, switch it off and on again, or open, knock or "
            "freeze it.",
            "Is a hard drive in this machine making a clicking, grinding or scraping noise?",
        ),
    )
}

_MEND = r"\b(?:replaced|repaired|swapped|serviced|cleaned|rma'?d)\b"
_NOT_MENDED = rf"(?:{NOT}|\b(?:needs?|be|get|after|since|when|just)) (?:\w+ ){{0,2}}{_MEND}|\b(?:again|still)\b"
_GOES_ON = r"\b(?:is|are|am|it'?s|there'?s|keeps|smells|now|still|again|today)\b"
_HERE_TOO = r"\b(?:so (?:did|is|has|does)|same|too|as well|also|next to|beside|next door|neighbou?ring)\b"
_OTHER_SOURCE = r"\b(?:toast\w*|microwave|oven|barbecue|bbq|bonfire|wildfires?|candle|incense|cooking|cigarettes?)\b"
_ACTION = r"\b(?:if|unless) (?:i|we|you)\b(?! (?:ever )?(?:see|saw|smell|hear|spil|get|got|notic|had|have|find|were))"
_EITHER = rf"{NOT_A_DRIVE} or (?:\w+ )?{DRIVE}|{DRIVE} or (?:\w+ )?{NOT_A_DRIVE}"
_SPREADS = ("smoke", "fire", "burning_smell")
_LASTS = ("swollen_battery", "liquid")


def _certainty(cue: Cue, phrase: Phrase) -> bool | None:
    """Whether the words report the danger for certain; None if they do not report it."""
    current = has(_GOES_ON, phrase.clause)
    mended = has(_MEND, phrase.beyond) and not has(_NOT_MENDED, phrase.beyond) and not current
    if phrase.denied:
        return False if has(r"\b(?:any ?more|no longer)\b", phrase.clause) and not has(_MEND, phrase.around) else None
    if phrase.supposed:
        if has(r"\b(?:sure|know|tell|wonder\w*|idk|dunno|idea|as if)\b", phrase.before):
            return False
        # "If I plug it in it sparks" reports what happens.
        if not has(_ACTION, phrase.before) or has(r"\b(?:will|would|could|can|might)\b", phrase.before):
            return None
    if phrase.elsewhere:
        if has(_HERE_TOO, phrase.sentence):
            return False
        over = phrase.past or has(r"\b(?:had|previous|last|once)\b", phrase.clause)
        apart = cue.code not in _SPREADS and has(r"^\W*(?:my|the|our) other\b", phrase.before)
        return None if over or apart or phrase.contrasted else False
    if phrase.long_ago:
        remains = current or (cue.code in _LASTS and not mended) or has(r"\b(?:again|since|still)\b", phrase.beyond)
        return False if remains else None
    if has(rf"{_MEND} (?:the|a|my) $", phrase.before) and not has(_NOT_MENDED, phrase.before):
        return None
    if mended:
        return None if phrase.days_ago else False
    if cue.code in _SPREADS and has(_OTHER_SOURCE, phrase.clause):
        return False
    if cue.code == "drive_noise" and has(_EITHER, phrase.sentence):
        return False
    asks = phrase.questioned and not has(r"\b(?:why|what|how|should|help)\b", phrase.clause)
    return cue.certain and not (phrase.days_ago or phrase.hedged or asks)


def _applies(cue: Cue, phrase: Phrase) -> bool:
    # An "it" takes its subject from the sentences around.
    context = phrase.around if has(r"^ *it(?:'?s)?\b", phrase.lead) else phrase.sentence
    if (cue.near and not has(cue.near, context)) or (cue.unless and has(cue.unless, phrase.clause)):
        return False
    return not phrase.printed or (cue.certain and has(PHYSICAL, phrase.sentence))


def _blank(folded: str) -> str:
    plain = pattern(HARMLESS).sub(lambda idiom: "~" * len(idiom[0]), folded)
    return pattern(r"\S+").sub(lambda token: "~" * len(token[0]) if has(NAME, token[0][:80]) else token[0], plain)


def screen(text: str) -> list[Mention]:
    """The dangers that the text reports, each once, and the certain ones first."""
    folded = fold(text)
    visible = _blank(folded)
    found: dict[str, Mention] = {}
    for cue in CUES:
        for match in pattern(rf"\b(?:{cue.words})\b").finditer(visible):
            known = found.get(cue.code)
            if known and (known.certain or not cue.certain):
                break
            phrase = Phrase.at(folded, *match.span())
            certain = _certainty(cue, phrase) if _applies(cue, phrase) else None
            if certain or (certain is not None and not known):
                quote = excerpt(text, match.start() - len(phrase.lead), match.end() + len(phrase.tail))
                found[cue.code] = Mention(DANGERS[cue.code], quote, certain)
    return sorted((found[code] for code in DANGERS if code in found), key=lambda mention: not mention.certain)


_WITHDRAWS = (
    r"\b(?:false alarm|take (?:it|that) back|my (?:mistake|bad)|joking|kidding|figure of speech|there(?: is|'?s) no"
    r"|(?:is|it'?s) (?:safe|fine))\b"
)


def takes_back(text: str) -> bool:
    """Whether a message to a session that ended in danger withdraws the report."""
    said = words(text)
    if "?" in text or has(rf"\b{NOT} (?:\w+ )?{_WITHDRAWS}", said) or any(it.certain for it in screen(text)):
        return False
    return has(_WITHDRAWS, said) or yes_or_no(text) is False
