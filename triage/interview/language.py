"""How a person's English frames a statement: denied, hedged, supposed, long ago, or about another machine.

Every test looks at a window of bounded size, so the cost of reading a text grows with its length and no faster.
"""

import re
import string
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

REACH = 160
MACHINE = (
    r"(?:machine|computer|pc|laptop|notebook|macbook|mac|thinkpad|server|desktop|tower|box|workstation|nas|rig|unit"
    r"|node|host|system)s?"
)
NOT = r"(?:not|never|cannot|no longer|(?:do|does|did|is|was|are|were|has|have|had|ca|could|wo|would|ai)n'?t)"

_FOLD = str.maketrans(
    string.ascii_uppercase + "\u2018\u2019\u02bc\u00b4`\u201c\u201d\u00a0\t\r\ufeff\u200b\u2011",
    string.ascii_lowercase + "'''''\"\"     -",
)
_DOUBLED = r"(?<=\S ) (?=\S)"
_SENTENCE_END = r"[.!?]+(?=\s|$)|\n"
_CLAUSE_END = (
    r"[,;()\u2013\u2014]| -+ |\b(?:but|however|though|although|whereas|yet(?= \w)|because|except|so(?= (?:i|we|it)\b)"
    r"|and(?= (?:now|then|today|i|we|it|its|there|theres|the|my|this|mine)\b))\b"
)
_DENIER = rf"\b(?:{NOT}|no(?! (?:the|a|an|is|my)\b)|without|nor|neither|zero|nothing|none|nobody|no ?one|free of)"
# Only these may stand between a denial and what it denies: "won't boot red light" denies no light.
_DENIED_THROUGH = (
    r"(?:any|anything|a|an|the|of|signs?|traces?|evidence|visible|visibly|obvious|actual|actually|really|even|ever"
    r"|been|be|being|is|was|are|has|have|had|got|get|gets|gotten|getting|see|seen|saw|seeing|hear\w*"
    r"|notic\w+|feel|felt|find|found|detect\w*|look\w*|seem\w*|appear\w*|sound\w*|noises?|to|on|in"
    r"|like(?: it'?s?| there'?s?)?|(?<!no )(?<!on )it(?! is| was| has)"
    r"|mak\w+|made|giv\w+|gave|me|off|emit\w*|produc\w+|unusual|strange|weird|odd|funny|loud"
    r"|batter\w+|hard|drives?|disks?|such|kind|sort|with|near|at all|currently|physically|literally|report\w*|else)"
)
_HEDGE = (
    r"\b(?:maybe|perhaps|possibl[ey]|probably|might|may|could(?! (?:see|smell|hear|feel))|think|thought|guess"
    r"|believe|suspect|suppose|reckon|seems?|seemed|appears? to|unsure|(?:not|n'?t) (?:\w+ )?(?:sure|certain)"
    r"|(?:can'?t|cannot|hard to) (?:tell|say)|do(?:n'?t| not) know(?! (?:why|what|how|where))|dunno|idk|kind of"
    r"|kinda|sort of|wonder\w*"
    r"|apparently|whether|iirc)\b"
)
_SUPPOSED = (
    r"\b(?:if|unless|in case|in the event|what happens when|(?:worried|afraid|scared|fear|worry)\b.{0,40}"
    r"\b(?:will|would|might|could|may|going to|gonna)|would(?= (?:a|the|it|there|i)\b)"
    r"|(?:will|could|can) (?:\w+ ){1,3}(?:start|cause|make)|(?:could|might|may|will|gonna|going to) (?:start|cause)"
    r"|(?:prevent|avoid)\w*(?=(?: \w+){1,5}$)|risk of"
    r"|protect\w* (?:\w+ ){0,2}(?:against|from)|(?:do ?n'?t|do not) want(?=(?: \w+){1,5}$)"
    r"|before it (?:starts|goes)"
    r"|hypothetical\w*|imagine|read (?:that|about)|should there)\b"
)
_LONG_AGO = (
    r"\b(?:(?:years?|yrs?|months?|ages|long|long time|while) (?:ago|back)|last (?:year|month|summer|winter|spring"
    r"|autumn|fall)|in (?:19|20)\d\d|in the past|(?<!was )(?<!is )used to|back in \w+|as a (?:kid|child))\b"
)
_DAYS_AGO = (
    r"\b(?:(?:days?|weeks?) (?:ago|back)|last (?:week|weekend|time|\w{3,6}day)|the other day|previously|formerly)\b"
)
_EARLIER = r"\b(?:yesterday|last night|earlier|before|at first|originally|initially|usually|normally|until|ago)\b"
_STILL = r"\b(?:now|still|since|again|today|currently|tonight|this (?:morning|time)|started|began)\b"
_ACQUIRED = r"\b(?:bought|built|purchased|installed|made in|from (?:19|20)\d\d|got (?:it|this) )"
_PRINTED = r"\S {3,}\S.* {2,}\S|\d:\d\d:\d\d|\[ *\d+\.\d+\]|\w\[\d+\]|\w=\S|^ *[$#] |\|.*\||[{}]|^ *[-dl][-r][-w][-xs]"
_OTHER = (
    rf"\b(?:(?:other|another|different|previous|last|second|spare|neighbou?ring) (?:\w+ )?(?:{MACHINE}|ones?|phone)"
    rf"|{MACHINE} (?:next to|beside|next door)|(?:someone|somebody) else'?s)\b"
)
_THEIRS = (
    r"\b(?:(?:friend|colleague|co-?worker|neighbou?r|brother|sister|wife|husband|mum|mom|dad|son|daughter|boss"
    rf"|room-?mate|partner)(?:'?s\b| (?:had|has)\b)|old (?:{MACHINE}|one|phone|psu|drive|disk|battery|power supply)\b)"
)
_OURS = rf"\b(?:mine|ours|this (?:one|{MACHINE})|(?:new|current) (?:one|{MACHINE}|psu|drive|disk|battery))\b"
_UNKNOWN = (
    r"(?:(?:sorry|um+|hm+|honestly) )?(?:i'?m |i am |i have |i )?(?:really )?(?:do(?:n'?t| not) (?:really )?"
    r"(?:know|remember)|dunno|idk|unknown|no (?:idea|clue)|not (?:really )?sure|unsure"
    r"|(?:can'?t|cannot) (?:tell|say|remember|check)|(?:have|did)(?:n'?t| not) (?:check|look|listen|notic)\w*)\b"
)
_YES = r"(?:y|yes+|yeah?|yep|yup|aye|correct|affirmative|definitely|absolutely|indeed|true|sure)"
_NO = r"(?:n|no+|nope|nah|negative|none|nothing|never|false|not at all|(?:definitely|absolutely|certainly) not)"
_ALARMING = r"smok|fire|flame|burn|smell|melt|spark|shock|zap|tingl|sw[oe]ll|bulg|wet|spil|leak|click|grind|nois|\bhot"
_SHORT = r"(?:it|there|they|i|that)"


@cache
def pattern(source: str) -> re.Pattern[str]:
    return re.compile(source)


def has(source: str, text: str) -> bool:
    return pattern(source).search(text) is not None


def fold(text: str) -> str:
    """In lower case, with plain apostrophes and no doubled spaces."""
    return pattern(_DOUBLED).sub("", text.translate(_FOLD))


def excerpt(text: str, start: int, end: int) -> str:
    """The text's own characters for a span of its folded form."""
    for dropped in pattern(_DOUBLED).finditer(text.translate(_FOLD)):
        start += dropped.start() <= start
        end += dropped.start() < end
    return text[start:end].strip()


def words(text: str) -> str:
    """Folded, with one space between words and no punctuation."""
    return " ".join(pattern(r"\w+(?:'\w+)?").findall(fold(text)))


def _after_last(source: str, text: str) -> str:
    return str(pattern(source).split(text)[-1])


def _before_first(source: str, text: str) -> str:
    return str(pattern(source).split(text, maxsplit=1)[0])


@dataclass(frozen=True)
class Phrase:
    """Some words of a folded text, with the rest of their clause and sentence."""

    text: str
    lead: str  # the sentence up to them
    before: str  # the clause up to them
    after: str
    tail: str
    beyond: str  # what follows them, into the next sentences
    around: str

    @classmethod
    def at(cls, folded: str, start: int, end: int) -> "Phrase":
        behind, beyond = folded[max(0, start - REACH) : start], folded[end : end + REACH]
        lead, tail = _after_last(_SENTENCE_END, behind), _before_first(_SENTENCE_END, beyond)
        text = folded[start:end]
        before = _after_last(_CLAUSE_END, lead + text[:12])
        before = before[: max(0, len(before) - len(text[:12]))]
        return cls(text, lead, before, _before_first(_CLAUSE_END, tail), tail, beyond, behind + text + beyond)

    @property
    def clause(self) -> str:
        return self.before + self.text + self.after

    @property
    def sentence(self) -> str:
        return self.lead + self.text + self.tail

    @property
    def denied(self) -> bool:
        through = rf"(?: +{_DENIED_THROUGH}){{0,6}} +$"
        item = r"(?!no |not |sure )[\w']+(?: [\w']+){0,2}"
        denier = rf"\b(?:no(?! idea| clue)|without|neither|{NOT} (?:see|seen|smell|hear|notice|find|have)\w*(?: any)?)"
        listed = rf"{denier} {item}(?:(?:, ?|/){item}){{0,5}}"
        if has(r"^ (?:like this|this (?:much|bad))", self.after):
            return False
        return (
            has(_DENIER + through, self.before)
            or has(rf"(?:{listed}|{NOT} \w+)(?:,? n?or| ?/)(?: +{_DENIED_THROUGH}){{0,4}} *$", self.lead)
            or (has(rf"{listed}, $", self.lead) and has(rf"^(?: smell| noise)?(?:, {item}){{0,4}},? n?or ", self.tail))
            or has(
                r"^(?: \w+)?(?: sensor| status| detected)? ?[:?=-] ?"
                r"(?:no|none|nope|false|negative|0|ok)(?: *$| *[,.;!\n|])"
                rf"|^ (?:is |was )?{NOT} (?:present|visible|seen|detected|found|coming)",
                self.beyond,
            )
        )

    @property
    def printed(self) -> bool:
        """Whether it looks like a line of a log or a table."""
        return has(_PRINTED, self.sentence)

    @property
    def hedged(self) -> bool:
        return has(_HEDGE, self.clause) or has(rf"^[ ,(]*(?:but |though )?(?:i'?m |i )?{_HEDGE}[ )]*$", self.tail)

    @property
    def questioned(self) -> bool:
        return self.beyond[len(self.after) :].startswith("?")

    @property
    def supposed(self) -> bool:
        return has(_SUPPOSED, _after_last(r"\b(?:since|as|now that|cos|coz|cuz|bc)\b", self.before) + self.text)

    def _dated(self, when: str) -> bool:
        if has(_STILL, self.clause) or has(_ACQUIRED, self.clause):
            return False
        if has(rf"{when}.* and (?:{NOT}|is|has)\b", self.before + self.text):
            return False
        opening = has(rf"^\W*(?:\w+ ){{0,4}}{when}\W*$", self.lead[: len(self.lead) - len(self.before)])
        return opening or has(when, self.clause)

    @property
    def long_ago(self) -> bool:
        return self._dated(_LONG_AGO)

    @property
    def days_ago(self) -> bool:
        return self._dated(_DAYS_AGO)

    @property
    def past(self) -> bool:
        return self.long_ago or self.days_ago or self._dated(_EARLIER)

    @property
    def elsewhere(self) -> bool:
        """Whether it is about another machine. A friend's or an old one is, only if set against this one."""
        if has(_OURS, self.clause) and not has(_OURS, self.after):
            return False
        own = self.before + self.text + _before_first(r"\b(?:like|as|than|and|while)\b", self.after)
        return has(_OTHER, own) or (has(_THEIRS, own) and (self.contrasted or self.long_ago))

    @property
    def contrasted(self) -> bool:
        return has(_OURS, self.around)


def clauses(folded: str) -> Iterator[Phrase]:
    start = 0
    joints = r"\b(?:and|after(?! all)|by|thanks to|now that|(?:when|since)(?= (?:i|we) ))\b"
    for end in pattern(rf"{_SENTENCE_END}|{_CLAUSE_END}|: |{joints}|$").finditer(folded):
        if text := folded[start : end.start()].strip():
            start = folded.index(text, start)
            yield Phrase.at(folded, start, start + len(text))
        start = end.end()


def does_not_know(text: str) -> bool:
    return pattern(_UNKNOWN).match(words(text)) is not None and not has(r"\bbut\b", fold(text))


def yes_or_no(text: str) -> bool | None:
    """A plain yes or no. An answer that is hedged, or goes on to take something back, is neither."""
    said = words(text)
    if said in ("1", "2"):
        return said == "1"
    said = pattern(r"^(?:(?:um+|uh+|oh|well|hm+|ok|okay|actually|sorry) ){1,3}").sub("", said)
    turns = (
        r"\b(?:but|however|though|although|except|only|just a (?:bit|little)|apart|other than|wait|yet|any ?more|now"
        r"|no longer)\b"
    )
    if "?" in text or does_not_know(text) or has(_HEDGE, said) or has(turns, said.removesuffix(" right now")):
        return None
    if has(rf"^(?:{_NO}|{_SHORT}(?:'?s| is| does| do| has| have| are| did)? {NOT})$", said):
        return False
    if has(rf"^{_SHORT} (?:is|does|do|has|have|are|did|can)$", said):
        return True
    if has(rf"^{_YES}\b", said):
        return None if has(_DENIER + r"\b", said) else True
    if has(rf"^{_NO}\b", said):
        rest = [words(part) for part in pattern(rf"{_CLAUSE_END}|{_SENTENCE_END}").split(fold(text))[1:]]
        if any(has(_ALARMING, part) and not has(rf"{_DENIER}\b|\btests?\b", part) for part in rest):
            return None
        takes_back = rf"\byes\b|^no (?:it|there)\b(?!.*(?:{_DENIER}\b)).*(?:{_ALARMING})|\b(?:it|there) (?:is|does)$"
        return None if has(takes_back, said[:REACH]) or has(r"^no (?:problem|worries)", said) else False
    return None
