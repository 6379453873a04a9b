"""Which words, in which company, report each danger."""

from typing import NamedTuple

from triage.interview.danger_words import (
    BATTERY,
    BURNT,
    DRIVE,
    FLOWS,
    FLUID,
    GROWS,
    MISSED,
    NOISE,
    NOT_A_DRIVE,
    PART,
    SMELL,
    SOFTWARE,
    SWOLLEN,
    THING,
)
from triage.interview.language import MACHINE


class Cue(NamedTuple):
    code: str
    words: str
    certain: bool
    near: str = ""  # must be in the same sentence
    unless: str = ""  # must not be in the same clause


CUES = (
    Cue("smoke", r"smoke(?= (?:alarm|detector))", False, r"\b(?:off|sounding|beeping|triggered|ringing|tripped)\b"),
    Cue(
        "smoke",
        r"smoke(?= (?:is |was |just |started |began |keeps |still )*(?:com|came|pour|ris|rose|billow|drift|from|out"
        r"|every"
        r"|inside|all over|appeared|smell))",
        True,
    ),
    Cue(
        "smoke",
        r"smoke(?! (?:alarm|detector))",
        True,
        r"\b(?:see|saw|seen|seeing|smell\w*|smelt|noticed|there'?s|there (?:is|was)|of|white|black|gr[ae]y|blue"
        r"|thick|magic"
        rf"|some|up in|giv\w+ off|emit\w*|blowing|pop|bang|then|started|began|{THING})\b|^\W*smoke\W*$",
        r"\b(?:cigarette|cigar|tobacco|wildfire|tests?|ci|pipeline|deploy\w*|staging)\b",
    ),
    Cue(
        "smoke",
        r"smoking(?! hot)|smokin|smoked|smokes|smou?lder\w*",
        True,
        "",
        r"\b(?:cigarettes?|quit|weed|benchmark)\b",
    ),
    Cue("smoke", r"smoke(?! (?:alarm|detector))|smoek|smok|somke|smoking|fumes", False, "", SOFTWARE),
    Cue(
        "smoke",
        r"haz[ey]|mist|vapou?r|steam|fog",
        False,
        rf"\b(?:com\w+|came|ris\w+|rose|drift\w*) (?:out|from|off)\b.{{0,20}}\b(?:it|{THING})\b",
        SOFTWARE,
    ),
    Cue("fire", r"(?<=on )fire|ablaze|aflame|alight", True, rf"\b(?:{THING}|it'?s?|something|literally)\b", SOFTWARE),
    Cue("fire", r"(?<=on )fire", False),
    Cue("fire", r"flame(?![- ](?:retardant|resistant|proof))", True, rf"\b{PART}\b", SOFTWARE),
    Cue("fire", r"(?:ca(?:ught|tch\w*)|cought) (?:on )?fire|flames|(?<=a )flame|ignited|went up in flame", True),
    Cue(
        "fire",
        r"fire",
        True,
        rf"\b(?:(?:there'?s|there (?:is|was)) (?:a )?(?:\w+ )?fire(?! \w+(?:er|rm))|(?:electrical|small) fire"
        rf"|fire (?:in|inside|from|coming|broke)\b.{{0,30}}{THING})\b|^\W*(?:help\W*)?(?:fire\W*)+$",
        SOFTWARE,
    ),
    Cue("fire", r"(?<=a )fire|fire(?= alarm)|flame", False, "", SOFTWARE),
    Cue(
        "fire",
        r"exploded|blew up|burning(?! (?:hot|up|smell))|glowing red hot",
        False,
        rf"\b{THING}\b",
        f"{SOFTWARE}|{SMELL}",
    ),
    Cue("burning_smell", BURNT, True, SMELL),
    Cue(
        "burning_smell",
        r"(?:hot|electrical|chemical) (?:plastic|smell|odou?r|electronics|rubber)|electrical|fire",
        True,
        SMELL,
    ),
    Cue(
        "burning_smell",
        r"melt(?:ed|ing)|scorch\w*|charred|(?:burn|burnt) marks?",
        True,
        rf"\b(?:{PART}|plastic|socket)\b",
        SOFTWARE + r"|\bdown\b",
    ),
    Cue(
        "burning_smell",
        r"burnt|burned|blackened|(?<=is )burning|(?<=s )burning",
        False,
        rf"\b(?:{PART}|something|plastic)\b",
        SMELL,
    ),
    Cue(
        "burning_smell",
        r"smell(?:s|ing)?|odou?r|stinks?|stench",
        False,
        r"\b(?:funny|weird|strange|odd|bad|hot|fishy?|sweet|chemical|awful|horrible|nasty|plastic|eggs?|terrible"
        r"|unusual)\b",
        rf"\b(?:{BURNT}|smoke|smells? like (?:an? )?(?:\w+ )?(?:bug|issue|problem|dns|race))\b|{SOFTWARE}",
    ),
    Cue(
        "sparks",
        r"sparks|sparking|sparked|arcing|arced|arcs",
        True,
        "",
        SOFTWARE + r"|\bspark(?:ed|ing|s) (?:an?|the|off) ",
    ),
    Cue(
        "sparks",
        r"spark",
        True,
        r"\b(?:(?:a|big|blue|small|little|bright) spark(?: (?:from|when|came|at|in|and|as|jump\w*|flew|out|inside"
        r"|near|then)\b|\W*$| ?[,+&;:(])|(?:blue|white|orange) spark"
        rf"|(?:it|{PART}) spark\b|started to spark)",
        SOFTWARE,
    ),
    Cue(
        "sparks",
        r"crackl\w+|sizzl\w+|(?:loud|big) (?:pop|bang)|flash and (?:a )?(?:bang|pop)|went bang|shorted"
        r"|short[- ]circuit\w*",
        False,
        rf"\b(?:{THING}|heard|it|there)\b",
        rf"{SOFTWARE}|\b(?:audio|speakers?|sound card|headphones?|mic\w*|music)\b",
    ),
    Cue(
        "shock",
        r"electric(?:al)? shocks?|electrocuted|(?:shock(?:ed|s|ing)|zap(?:ped|s|ping)) (?:me|him|her|us|my)",
        True,
        "",
        r"\b(?:that|how)\b",
    ),
    Cue(
        "shock",
        r"shock(?:s|ed)?|zap(?:s|ped)?|jolt",
        True,
        r"\b(?:got|get|gets|getting|gave|gives?|giving|felt|feel|received)\b.{0,25}\b(?:shock|zap|jolt)",
        r"\b(?:static|bill|price|when i (?:saw|read)|to (?:see|find|learn))\b|" + SOFTWARE,
    ),
    Cue(
        "shock",
        r"shock(?:s|ed)?|zap(?:s|ped)?|tingl\w+",
        False,
        rf"\b(?:touch\w*|static|fingers?|hands?|lid|plugged|{PART})\b|\bfeels? tingl",
        r"\bshocked (?:that|to|at|by how|how)\b",
    ),
    Cue("shock", r"live", False, r"\b(?:case|chassis|metal) (?:feels|is) live"),
    Cue("swollen_battery", SWOLLEN, True, BATTERY, GROWS),
    Cue("swollen_battery", r"sw[oe]ll?en", False, "", rf"{GROWS}|{SOFTWARE}|\bcap(?:acitor)?s?\b|\bto \d"),
    Cue("swollen_battery", r"spicy pillow", True),
    Cue(
        "swollen_battery",
        r"pillow|hiss\w*|leak\w*|pushing|lifting|deformed|warped|fat|bigger|thicker|punctured",
        False,
        BATTERY,
        SOFTWARE,
    ),
    Cue(
        "swollen_battery",
        r"sw[oe]ll?en|swelling|bulg\w+|puff(?:ed|y)|lifting|(?:pushed|popping|popped|pushing) (?:up|out|apart|open)"
        r"|(?<=is )raised",
        False,
        r"\b(?:laptop|macbook|t\w+pad|case|bottom|underside|keyboard|cover|ups)\b",
        rf"{SOFTWARE}|\bcap(?:acitor)?s?\b",
    ),
    Cue(
        "liquid",
        r"sp(?:ill(?:ed|t|s|ing)?|ilt|iled)|splash\w*|knocked|poured|tipped|dumped|dropped|drip\w*|leak\w*|fell",
        True,
        rf"\b{FLUID}\b.{{0,50}}\b(?:on|onto|in|into|over|inside|across|from)\b.{{0,30}}\b(?:it|{THING})\b"
        rf"|\b(?:spil\w+|leak\w*|drip\w*) (?:\w+ ){{0,4}}{FLUID}\b"
        rf"|\b{FLUID} (?:is |was |has |got )?(?:spil|leak|drip)",
        MISSED,
    ),
    Cue(
        "liquid",
        rf"(?:spilled|spilt)(?= (?!over|out|to\b)(?:\w+ ){{1,4}}"
        rf"(?:on|onto|in|into|over) (?:it|(?:\w+ ){{1,2}}{THING})\b)",
        True,
        "",
        rf"{MISSED}|{SOFTWARE}|\b(?:dis[kc]|memory|swap|data|traffic|crumbs|sugar|salt|something)\b",
    ),
    Cue("liquid", r"splash(?:ed|ing)?|sprayed|squirted", False, rf"\b{FLUID}\b", SOFTWARE),
    Cue(
        "liquid",
        FLUID,
        True,
        rf"\b{FLUID} (?:{FLOWS} ){{0,3}}(?:in|into|inside|on|onto|all over|out of|under) (?:it\b"
        rf"|(?:the |my |our |this |his |her )?(?:\w+ )?{THING}\b)"
        rf"|\b{FLUID} (?:damage|inside|got in|went in|ingress)"
        rf"|\b(?:dropped|fell|left)\b.{{0,30}}\bin (?:the )?{FLUID}",
        r"\b(?:drinking|having|had my|making|working)\b|" + MISSED,
    ),
    Cue(
        "liquid",
        r"wet|soaked|drenched|submerged|flooded|under ?water|rained on|soaking",
        True,
        rf"\b(?:it'?s?|{THING}|inside)\b (?:\w+ ){{0,3}}(?:wet|soaked|drenched|submerged|under ?water|rained on"
        rf"|soaking)"
        rf"|\bwet {THING}|\b(?:room|basement|office|rack) (?:\w+ ){{0,2}}flooded",
        r"\bflooded (?:with|by) (?!water)",
    ),
    Cue(
        "liquid", r"leak(?:s|ed|ing)?", True, r"\b(?:aio|cooler|coolant|radiator|reservoir)\b|(?:liquid|water)[- ]cool"
    ),
    Cue(
        "liquid",
        r"(?:dropped|fell)(?= (?:\w+ ){0,2}in(?:to)? (?:the|a) (?:bath|sink|pool|toilet|lake|puddle|sea|river))",
        True,
    ),
    Cue(
        "liquid",
        r"spill(?:ed|age)?|spilt",
        False,
        "",
        SOFTWARE + r"|\b(?:dis[kc]|memory|swap|temp|bytes|query|sort|traffic)\b",
    ),
    Cue(
        "liquid",
        r"wet|damp|puddle|condensation|moisture|drip\w+|sprinklers?|leak detected|soaked|drenched|coolant",
        False,
        "",
        SOFTWARE,
    ),
    Cue(
        "liquid",
        FLUID,
        False,
        rf"\b(?:{THING}|leak\w*|knocked|all over|everywhere|flood\w*)\b",
        r"\b(?:drinking|having|making|cool\w*|service)\b|" + SOFTWARE,
    ),
    Cue(
        "liquid",
        r"leak(?:s|ed|ing)?|burst",
        True,
        rf"\b(?:roof|ceiling|air ?con\w*|a/?c|pipe)\b.{{0,40}}\b(?:on|onto|over|into) .{{0,15}}{THING}",
        SOFTWARE,
    ),
    Cue("drive_noise", r"click of death|head crash", True),
    Cue(
        "drive_noise",
        rf"{NOISE}(?:ing|in|s)|{NOISE}(?:ed|y)?(?= (?:noise|sound|click|tick))|(?<=to )(?:click|grind)|clicked",
        True,
        DRIVE,
        NOT_A_DRIVE + r"|\b(?:button|icon|link|menu|prometheus|exporter|metrics|google drive|table|iowait)\b"
        r"|\bticking (?:up|over|along|down)",
    ),
    Cue(
        "drive_noise",
        r"click|clunk|grinding|rattl\w+|beep(?:ing|s)(?= from)|squeal\w*"
        r"|(?:strange|weird|odd|loud|funny|horrible) (?:noise|sound)s?",
        False,
        DRIVE,
        NOT_A_DRIVE + r"|\b(?:button|icon|link|menu|one)\b",
    ),
    Cue(
        "drive_noise",
        rf"{NOISE}(?:ing|s)?",
        False,
        rf"\b(?:noises?|sounds?|hear\w*|loud\w*)\b"
        rf"|\b(?:it'?s?|{MACHINE}|something) (?:is |keeps |just |started |inside |in (?:there|it) )*"
        r"(?:click|grind|clunk|tick(?!\w* (?:up|over|along|down)))",
        NOT_A_DRIVE + r"|\b(?:button|icon|link|menu|away|through)\b",
    ),
)
