"""The words in which people state each fact. Within a topic, the first reading to claim some words keeps them."""

from triage.interview.language import MACHINE, NOT

COUNTS = {
    word: number
    for number, names in enumerate(
        ("zero", "one once single a an", "two twice double couple", "three thrice", "four", "five", "six", "seven",
         "eight", "nine", "ten", "eleven", "twelve")
    )
    for word in names.split()
}  # fmt: skip
HOURS = {"minute": 1 / 60, "min": 1 / 60, "hour": 1, "hr": 1, "day": 24, "week": 168, "month": 720, "year": 8760}
NUMBER = rf"(?:[0-9]{{1,3}}|{'|'.join(word for word in COUNTS if word not in ('a', 'an'))})"
SPAN = rf"(?<![\d.,])(?:({NUMBER}|an?(?! (?:couple|few)))(?: of)? ?)({'|'.join(HOURS)})s?"

_LIGHT = r"(?:lights?|leds?|lamps?|indicators?)"
_SCREEN = r"(?:screen|display|monitor)"
_IS = r"(?:'s)?(?: (?:is|are|stays?|remains?|goes|went|keeps?|just|still|all|now|completely|totally|solid|steady|lit))*"
_BLINKS = r"(?: (?:blink|flash|glow|show|turn)\w*)?"
_START = r"(?:(?:turn|power|switch|com)(?:e|s|es|ed|ing)? on|power(?:s|ed|ing)? up)"
_PERCEIVE = rf"{NOT} (?:see|hear|get|make|show|have)\w* (?:any |a )?"
_KIND = r"(?: (?:short|long|quick|loud))?"
# The start of an answer that says only how things are: "it's still", "they are", or nothing.
_IT_IS = rf"^(?:(?:no|yes|yeah|nope)\W+)?(?:(?:it|they|(?:the |my )?(?:{MACHINE}|power))(?:s|'?re)?{_IS} )?"
_SWITCHED = r"(?:(?:switched|turned|powered) )?"
_THAT_IS_ALL = r"(?: (?:right )?now)?(?=\W*$)"


def _colour(names: str) -> str:
    return (
        rf"(?:{names})(?: \w+){{0,2}}? {_LIGHT}|{_LIGHT}(?: on the \w+)?{_IS}{_BLINKS} (?:{names})"
        rf"|(?:blink|flash)\w* (?:{names})"
    )


# The value "#" stands for the count or span in the words themselves.
READINGS: dict[str, tuple[tuple[str, str], ...]] = {
    "power": (
        (
            "cycles",
            rf"{_START}\b.{{0,30}}\b(?:then|and) (?:it )?(?:\w+ )?(?:off|dies|shuts down)"
            rf"|fans? (?:spin|twitch)\w*.{{0,25}} (?:then|and) stops?",
        ),
        (
            "none",
            rf"{NOT} (?:even )?{_START}|no (?:power(?! (?:{_LIGHT}|problem|issue|cut|outage|loss|fail|sav))"
            rf"|signs? of life)|(?:completely|totally|stone) dead"
            rf"|nothing happens when i (?:press|push|hit) (?:the )?(?:power|button)"
            rf"|{NOT} (?:get|getting|have) (?:any )?power",
        ),
        (
            "on",
            rf"{_START}(?<!turn on)(?<!power on)(?<!switch on)|(?:does|will|can) {_START}|(?:has|gets|got) power"
            rf"|power is on"
            rf"|fans?{_IS} (?:spin|run|whir)\w*|(?:it|{MACHINE})(?:'?s| is) (?:on|running)(?! (?!but|and)\w)",
        ),
    ),
    "lights": (
        ("amber", _colour("amber|orange|yellow")),
        ("red", _colour("red")),
        ("normal", _colour("green|blue|white") + rf"|{_LIGHT}{_IS} (?:look )?(?:normal|fine)"),
        (
            "none",
            rf"(?:no |{_PERCEIVE})(?:power |\w+ or )?{_LIGHT}|{_LIGHT}{_IS} (?:off|dark|out)|nothing lights up"
            rf"|{_LIGHT}{_IS} {NOT} (?:on|lit|come on|light)|none of the {_LIGHT}",
        ),
        ("on", rf"{_LIGHT}{_IS} (?:comes? |turns? )?(?:on(?! (?:the|my))|lit|blink\w*|flash\w*)|lights up"),
    ),
    "beeps": (
        ("none", rf"(?:no |without |{_PERCEIVE})(?:\w+ or )?beep\w*|{NOT} (?:even )?beep\w*"),
        (
            "#",
            rf"{NUMBER}{_KIND}(?: beeps?)?(?:(?:,| and| then|, then)? {NUMBER} (?:short|long))? beeps?"
            rf"|{NUMBER} (?:long|short),? (?:and )?{NUMBER} (?:long|short)"
            rf"|beep\w* (?:{NUMBER} ?(?:times|x)|once|twice|thrice)",
        ),
        ("some", r"beep(?:s|ing|ed)|beep codes?|(?:a|does)(?: long| continuous)? beep"),
    ),
    "display": (
        ("panic", r"kernel panic|not syncing|blue screen|bsod"),
        (
            "error",
            r"no boot(?:able)? (?:device|dis[kc]|medi\w+)|boot (?:device not found|error|failure)|grub[ -]rescue"
            r"|operating system not found|missing operating system|emergency (?:mode|shell)|initramfs(?=\)| prompt"
            r"| shell)"
            rf"|error(?: message)? on (?:the )?{_SCREEN}|{_SCREEN} (?:shows|says|has) an error",
        ),
        (
            "none",
            rf"(?:black|blank|dark) {_SCREEN}|{_SCREEN}{_IS} (?:black|blank|dark|off|dead)"
            rf"|no (?:display|picture|video|signal|image(?! \w))"
            rf"|(?:nothing|{NOT} (?:see|show) anything) (?:\w+ ){{0,2}}on (?:the |my )?{_SCREEN}"
            rf"|{_SCREEN} (?:shows nothing|{NOT} (?:{_START}|show anything))",
        ),
        (
            "normal",
            rf"{_SCREEN}{_IS} (?:looks |works )?(?:fine|normal|ok|working)|{_SCREEN} works"
            rf"|(?:see|shows|get to|gets to) the (?:login|desktop)",
        ),
    ),
    "since": (
        ("#", SPAN),
        ("today", r"today|this (?:morning|afternoon|evening)|tonight|just now|(?:few|several) (?:hours|minutes)"),
        (
            "days",
            r"yesterday|last night|(?:few|several|for) days|this week|(?:mon|tues|wednes|thurs|fri|satur|sun)day"
            r"|the weekend",
        ),
        ("longer", r"last (?:week|month|year)|weeks|months|years|ages"),
    ),
    "worsening": (
        (
            "no",
            rf"(?:{NOT}|no) (?:(?:getting|got|gotten|get|any|really) )*worse|(?:stay\w*|about|always) the same"
            rf"|getting better|unchanged",
        ),
        ("yes", r"worse|worsening|more (?:and more )?(?:often|frequent\w*)|deteriorating"),
    ),
}

# What an answer may be when the question has already named the subject.
ANSWERS: dict[str, tuple[tuple[str, str], ...]] = {
    "power": (
        ("cycles", r"(?:on|starts?)\b.{0,25}\b(?:off|stops)|briefly"),
        ("none", rf"dead|nothing|none|{_IT_IS}{_SWITCHED}(?:off|not on){_THAT_IS_ALL}"),
        ("on", rf"{_IT_IS}{_SWITCHED}(?:on|running){_THAT_IS_ALL}|starts"),
    ),
    "lights": (
        ("amber", r"amber|orange|yellow"),
        ("red", r"red"),
        ("normal", r"green|blue|white|normal"),
        ("none", r"none|nothing|off|dark|unlit"),
        ("on", rf"{_IT_IS}(?:on|lit|blinking|flashing){_THAT_IS_ALL}"),
    ),
    "beeps": (
        ("none", r"none|nothing|silent|silence|quiet"),
        ("#", rf"{NUMBER}(?: (?:long|short),? (?:and )?{NUMBER})?"),
        ("some", r"some|several|many|lots|a few|continuous\w*|repeat\w*"),
    ),
    "display": (
        ("panic", r"panic|crash"),
        ("error", r"error|grub"),
        (
            "none",
            rf"nothing|{NOT} (?:see|show) anything|none|black|blank|dark|{_IT_IS}(?:off|dead|empty){_THAT_IS_ALL}",
        ),
        ("normal", r"normal|fine|login|desktop"),
    ),
    "since": (("days", r"^days$"), ("longer", r"longer|long time")),
    "worsening": (("no", r"same|stable|steady|better|no change"),),
}

SUBJECTS = {
    "power": rf"\b(?:power\w*|{_START}|dead|fans?|start(?:s|ing)?|life|(?:fires?|spins?) up)\b",
    "lights": rf"\b(?:{_LIGHT}|lit|glow\w*|blink\w*|flash\w*)\b",
    "beeps": r"\b(?:b[el]eep\w*|beep\w*|chirp\w*|tones?|peep)\b",
    "display": rf"\b(?:{_SCREEN}|picture|video|signal|console|says|shows|prompt)\b",
    "since": r"\b(?:since|start\w*|beg[aiu]n|how long|first|been|ago|for)\b",
    "worsening": r"\b(?:wors\w+|better|same|often|frequent\w*|chang\w+|deteriorat\w+)\b",
}
# Things that have power, lights or beeps of their own.
_DEVICES = r"router|modem|printer|phone|tv|ups|microwave|mouse|charger|dock|room|ceiling|office|house|building|alarm"
_PROGRAMS = r"service|app|site|network|interface|vm|container|error|message"
BYSTANDERS = {
    "power": rf"\b(?:{_DEVICES}|{_SCREEN}|{_LIGHT}|wi-?fi|bluetooth|keyboard|{_PROGRAMS})\b",
    "lights": rf"\b(?:{_DEVICES}|{_SCREEN}|network switch)\b",
    "beeps": rf"\b(?:{_DEVICES}|detector)\b",
    "display": r"\b(?:phone|tablet|printer)\b",
    "since": r"\b(?:bought|old|warranty|uptime|owned|built|had it|every|takes?|after \w+ (?:min|hour)\w*)\b",
    "worsening": r"\b(?:weather|headache)\b",
}
ONSET = (
    r"\b(?:since|started|began|first (?:happened|noticed)|(?:been|down|broken|dead)\b.{0,40}\bfor|died|broke|stopped)\b"
)
