"""The danger screen. Any danger word earns a question, and only a plain report that cannot be figurative is certain."""

import re
from dataclasses import dataclass

from triage.interview.danger_advice import DANGERS, Danger
from triage.interview.language import NOT, Phrase, excerpt, fold, has, pattern, words

__all__ = ["DANGERS", "Danger", "Mention", "screen", "takes_back"]


@dataclass(frozen=True)
class Mention:
    danger: Danger
    quote: str
    certain: bool


def _any(listed: str) -> str:
    """A pattern for any entry of a list. `*` stands for any ending, and ` .. ` for up to five words."""
    entries = listed.replace(", ", "|").replace("*", "[a-z]*").replace(" .. ", r",? (?:[^\s.]{1,20} ){0,5}")
    return rf"\b(?:{entries})\b"


_PART = _any("psu, power (?:supply|brick|strip|cord|cable), ups, pdu, batter(?:y|ies), plug, charger, outlet")
_CASING = _any("case, casing, chassis, cover, lid, panel, bottom, underside, keyboard, keys, trackpad, touch ?pad")
_WIRING = _any(f"{_PART}, cables?, cords?, wires?, wiring, connectors?, pins?, insulation, (?:mother)?board, wall")
_DRINK = _any("water, liquids?, cof+e+, tea, soda, coke, cola, juice, beer, wine, milk, drinks?, soup, latte")
_MISSHAPEN = _any(
    "expand*, fat, fatter, thick*, big, bigger, round*, lump*, bump*, hump*, bloat*, lift*, rais*, rising, pushed, "
    "pushing, stick*, split*, bowed, bowing, bend*, bent, curved, separat*, apart, gap, burst*"
)
_WORDS = {
    "smoke": "smo+a?c?k*, smoek*, somk*, smou?lder*, smog*, fum(?:e|es|ed|ing), haz[ey], clouds?, cloudy, fog*, "
    "misty?, steam*, vapou?r*, plumes?, wisps?, puffs?, billow*, soot*, ash, ashes, cough*, the air, murky, "
    "eyes .. (?:sting*|hurt*), (?:gr[ae]y|white|black|blue) (?:stuff|air|gas), (?:can'?t|cannot|hard) .. breath*, "
    "something (?:gr[ae]y|white|black), (?:something|stuff|dust) .. (?:out (?:of|from|the)|rising)",
    "fire": "fires?, fier, fiery, flam(?:e|es|ed|ing), a?blaz(?:e|es|ing), alight, aflame, afire, "
    "ignit(?:ed|es|ing), embers?, inferno, combust*, exting*, sprinkler*, halon, suppression, evacuat*, sirens?, "
    "firem[ae]n, firefighters?, vesda, lit up, alarms? .. (?:off|sound*|ring*|blar*|scream*|beep*), "
    "(?:building|room|heat|gas) alarms?, flicker* .. (?:inside|behind), (?:orange|yellow) .. (?:inside|flicker*)",
    "burning_smell": "burn*, brun[ti]*, bunr*, smel*, odou?r*, st[iau]nk*, stench, reek*, whiff, scent, taste, "
    "acrid, pungent, fishy, ozone, sul(?:f|ph)ur*, rotten eggs?, chemical, melt*, molten, scorch*, charr*, singed, "
    "blacken*, discolou?r*, glow*, fried, frying, cook(?:ed|ing), roast*, toast*, hot+(?:er)?, heat, scald*, "
    "boil(?:ing|ed), searing, blister*, bubbl(?:ed|ing), oven, sauna, plastic, rubber, "
    "(?:can'?t|cannot|can not) .. (?:touch|hold it|hand on), (?:black|brown|dark) (?:marks?|spots?|stains?|patch*), "
    f"{_WIRING} .. (?:black|brown|soft|warm|overheat*)",
    "sparks": "spar+k*, sprak*, spakr*, arc(?:ed|ing|king|s), (?:an|electric*|blue) arc, flash(?:es|ed|over)?, "
    "bang*, pop(?:s|ped|ping)?, boom, kaboom, poof, explo[ds]*, blew, blown, blow(?:s|ing)? up, crack(?:l*|s), "
    "sizzl*, fizz*, (?:a|loud|sharp|big) (?:crack|snap), snapping, spitting, b?zz+t*, short(?:ed|ing|[- ]?circuit*), "
    "lightning, fireworks?, breakers?, fuses?, rcd, gfci, capacitors?, fray*, chewed, copper, "
    f"(?:bare|exposed|live|naked) wir*, {_WIRING} .. (?:exposed|metal|buzz*|blue light), "
    "lights? .. (?:jump*|shoot*|fly*)",
    "shock": "shoc?k(?:s|ed|ing)?, schock*, zap*, jolt*, tingl*, tingel*, prickl*, electrocut*, electrif*, "
    "electricity, numb, pins and needles, st[iu]ng(?:s|ing)?, (?:bit|bites?|kicked|threw) (?:me|him|her|my), "
    "(?:my|his|her) (?:hand|finger|arm|skin)*, (?:feel*|felt|g[eo]t*|g[ai]ve*) .. (?:buzz*|current|a belt|a kick), "
    f"(?:{_CASING}|metal) .. (?:live|volts|feels), touch* .. (?:buzz*|vibrat*|hurt*|pain*|current|bit*), "
    "(?:buzz*|vibrat*|hurt*|pain*) .. (?:touch*|hand|fingers?)",
    "swollen_battery": "sw[oe]+l+*, swoo*n, bulg*, buldg*, bloated, puff(?:y|ed|ing), balloon*, inflat*, pillow*, "
    "domed, hiss*, venting, thermal runaway, warp(?:ed|ing), deform*, wobbl*, punctur*, "
    f"(?:lie|lay|sit|close|shut)s? .. (?:flat|flush), (?:bump|lump|gap) .. (?:under|{_CASING}), "
    f"(?:bat+e?r(?:y|ies)|batt|laptop|screen|{_CASING}) .. {_MISSHAPEN}",
    "liquid": f"{_DRINK}, water(?!mark|fall)*, watter, liqu?id*, fluid*, coolant, glycol, spil*, splash*, leak*, "
    "drip*, drops of, droplets?, puddl*, wet*, damp, moist*, condens(?:ation|ate|ing), sweat*, soak*, drench*, "
    "flood*, submer*, dunk*, rain*, snow, pour*, spray*, seep*, ooz*, trickl*, goo, gunk, slime, acid, electrolyte, "
    "sewage, corro[ds]*, crust*, sticky, bath*, toilet, peed?, urin*, vomit*, roof(?<!through the roof), ceiling, "
    "carpet, the floor, air ?con, (?:fell|dropped|left) .. (?:sink|sea|lake|river|pool|storm), "
    "pipes? .. (?:burst|broke), burst pipe, (?:knock*|tipp*) .. (?:over|on|onto|into|glass|cup|mug|bottle)",
    "drive_noise": "clic?k(?:s|ed|ing|ety|y)?, ticking, ticks, (?:t[aio]c?k[- ]?){2,9}, cl[aiou]nk*, clack*, "
    "c[lh]atter*, grind*, scrap(?:es|ing), scratch(?:es|ing|y), rattl*, knock(?:s|ing), screech*, squeal*, "
    "squeak*, crunch*, grating, chirp*, thunk*, tapping, [gk]rr+, head crash, "
    "(?:strange|weird|odd|funny|metal*|horrible) (?:noise|sound)s?, "
    "(?:drive|dis[kc]|hdd?)s? .. (?:nois*|sounds?|beep*|buzz*|whin*|loud), "
    "(?:nois*|sound|beep*|buzz*|whin*) .. (?:drive|dis[kc]|hdd?)s?",
}
_TERMS_OF_THE_TRADE = _any(
    "smoke[- ]?(?:test*|ping|suite), smoking gun, flame[- ]?graph*, fire drill, (?:apache|py) ?spark, shockingly, "
    "spark[- ](?:job|driver|executor|worker|cluster|submit)s?, (?:memory|mem|fd|connection|descriptor) leak*, "
    "leak* (?:memory|connections|sockets), (?:syn|udp|icmp|log)[- ]flood*, burn[- ]rate, burn* (?:cpu time|cycles), "
    "cloud[- ](?:provider|init|config|final|vm|instance|server|host|account|storage|console)s?, "
    "(?:google|hetzner|oracle|in the|to the|public|private) cloud, flash (?:drive|storage), "
    "hot[- ](?:spare|swap|fix|standby|path|reload)*, (?:cpu|server) (?:is )?run* hot, sticky (?:bit|sess*), "
    "(?:water|liquid)[- ]cool(?:ed|ing|er), (?:i|you|users?|double|right)[- ]click*, click the, pop[- ]ups?, "
    "(?:high|low)[- ]water, heat[- ](?:map|sink)s?"
)
# A path, a flag, a host, a unit or a variable.
_NAME = (
    r"[_@\\]|^\W*(?:/|--)\w|/.*/.*/|^\W*[a-z-]+\d+\W*$|\w\.(?:service|timer|socket|log|sh|py|conf|ya?ml|com|org|io)\b"
)
_SIMPLE_WORDS = ", ".join(entry for listed in _WORDS.values() for entry in listed.split(", ") if " .. " not in entry)
_DENIABLE = rf"(?:{_any(_SIMPLE_WORDS)}(?: smell| noise| of burning| burn(?:t|ing))?)"
_FILLER = _any("any, anything, an?, signs? of, visible, see, smell, hear, on, making")
_DENIAL = (
    rf"\b(?:no|without|(?!never){NOT})(?: {_FILLER}){{0,3}} {_DENIABLE}"
    rf"(?:(?:, {_DENIABLE}){{0,4}}(?:,? n?or |/){_DENIABLE})?(?![^.,\n]{{0,30}}\b(?:any ?more|now|yet|like this)\b)"
)

_MACHINE = _any(f"{_PART}, server, machine, computer, pc, laptop, nas, rack, case, chassis, vents?, back")
_THE_MACHINE = rf"(?:the|my|our|this) (?:(?:back|side|top) of (?:the|my) )?{_MACHINE}"
_THE_DRIVE = _any("hard ?(?:drive|dis[kc]), hdd")
_IS = r"(?:'?s| is| are| keeps| (?:has )?started)"
_NOISE = r"an? (?:loud )?(?:clicking|grinding|scraping) (?:noise|sound)"
_COMES_OUT = rf"(?: is| are)? (?:coming|pouring|shooting) (?:out of|from) {_THE_MACHINE}"
_PLAIN_REPORTS = {
    "smoke": rf"smoke{_COMES_OUT}|{_PART}{_IS} smoking",
    "fire": rf"flames{_COMES_OUT}|{_PART}(?:{_IS} on| (?:has )?caught) fire",
    "burning_smell": rf"(?:(?:it|{_MACHINE}) smells (?:of|like)|i (?:can )?smell|smell of) burn(?:ing|t)"
    rf"(?: plastic| rubber| electronics)?|burn(?:ing|t) smell(?: is)?(?: coming)? from {_THE_MACHINE}",
    "sparks": rf"sparks{_COMES_OUT}|{_PART}{_IS} (?:sparking|arcing)",
    "shock": rf"(?:i (?:just )?got|(?:it|{_MACHINE}) gave me) an electric shock(?: (?:from|off) {_THE_MACHINE})?",
    "swollen_battery": rf"batter(?:y|ies)(?:{_IS}| has) (?:swollen|bulging)",
    "liquid": rf"(?:i|we) (?:just )?spil(?:led|t) {_DRINK} (?:in|into|on|onto|(?:all )?over) {_THE_MACHINE}",
    "drive_noise": rf"{_THE_DRIVE}{_IS} (?:clicking|making {_NOISE})",
}
# All that may stand before and after a plain report in its clause.
_OPENING = _any("help, wait, now, and, there(?:'?s)?, is, are, a, the, my, our, laptop, thick, black, white, gr[ae]y")
_CLOSING = r"^ *(?:$|[.!?]|(?:right now|now|again|badly|loudly)\W*$|and\b)"
_CASTS_DOUBT = _any(
    "if, unless, whether, suppos*, imagin*, pretend*, when*, in case, would, might, may*, perhaps, probabl*, think, "
    "thought, sure, ago, last, yesterday, once, used to, was, were, in (?:19|20)\\d\\d, replaced, fixed, sa(?:id|ys?), "
    "example, test*, drill, jok*, kidding, jk, lol, haha*, figur*, metaphor*, speak*, basically, practically, "
    "not (?:really|literally|true), false, load*, traffic, busy, hammer*, requests, quer*, queue, jobs?, prod*, cpu, "
    "slow, spike*, melting, meltdown"
)
_WITHDRAWAL = (
    r"(?:(?:sorry|ok|okay|no|oh|oops|actually|it'?s|that'?s|it|that|this|i|i'?m|am|is|was|an?|just|only) ){0,6}"
) + _any(
    "false alarm, take (?:it|that|this) back, my (?:mistake|bad), mistaken, i was wrong, jok(?:e|ing), kidding, "
    "figure of speech, metaphor*, did(?:n'?t| not) mean, not literally, exaggerat*, all clear, "
    "i meant .. (?:busy|slow|load*|traffic|figur*), (?:it|everything)(?:'?s| is) (?:safe|fine)(?: now)?$, "
    "(?:there(?:'?s| is| was| are) )?no (?:danger|smoke|fire|flames|sparks|smell|burning smell|liquid|water|clicking)$"
)


def screen(text: str) -> list[Mention]:
    """The dangers that the text mentions, each once, and the certain ones first."""
    folded = fold(text)
    visible = pattern(r"\S+").sub(_unless_a_name, folded)
    for harmless in (_TERMS_OF_THE_TRADE, _DENIAL):
        visible = pattern(harmless).sub(lambda found: "~" * len(found[0]), visible)
    mentions = []
    for code, danger in DANGERS.items():
        report = next((found for found in _reports(code, folded) if _is_meant(Phrase.at(folded, *found.span()))), None)
        if found := report or pattern(_any(_WORDS[code])).search(visible):
            phrase = Phrase.at(folded, *found.span())
            quote = excerpt(text, found.start() - len(phrase.lead), found.end() + len(phrase.tail))
            mentions.append(Mention(danger, quote, certain=report is not None))
    return sorted(mentions, key=lambda mention: not mention.certain)


def takes_back(text: str) -> bool:
    """Whether a message to a session that ended in danger withdraws the report."""
    folded = fold(text)
    exception = pattern(r"\b(?:but|though|however|still|(?:it'?s|is|are) (?=on fire|smoking|sparking))").search(folded)
    if any(_reports(code, folded) for code in DANGERS) or (exception and screen(folded[exception.end() :])):
        return False
    statements = [clause for clause in pattern(r"[^.,;:!?\n]+\??").findall(folded) if not clause.endswith("?")]
    if [words(clause) for clause in statements if words(clause)] in (["no"], ["nope"]):
        return True
    return any(pattern(_WITHDRAWAL).match(words(clause)) for clause in statements)


def _unless_a_name(token: re.Match[str]) -> str:
    if "detect" in token[0]:  # a sensor's alert, such as water_leak_detected
        return token[0].replace("_", " ")
    return "~" * len(token[0]) if has(_NAME, token[0][:80]) else token[0]


def _reports(code: str, folded: str) -> list[re.Match[str]]:
    shaped = pattern(rf"\b(?:{_PLAIN_REPORTS[code]})\b").finditer(folded)
    return [found for found in shaped if _fills_its_clause(Phrase.at(folded, *found.span()))]


def _fills_its_clause(report: Phrase) -> bool:
    """Other words could change its sense, as in "smoke is coming out of the server logs"."""
    return all(pattern(_OPENING).fullmatch(word) for word in report.before.split()) and has(_CLOSING, report.after)


def _is_meant(report: Phrase) -> bool:
    quoted = report.printed or has(r"[\":>\[]|(?<!\w)'", report.lead)
    asked = report.beyond[len(report.tail) :].startswith(("?", "!?"))
    return not (quoted or asked or report.hedged or has(_CASTS_DOUBT, report.around))
