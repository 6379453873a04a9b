"""The words in which people say that a fault is gone, or is back."""

from triage.interview.language import MACHINE, NOT
from triage.interview.symptoms import UNITS


def _each(words: str) -> frozenset[str]:
    return frozenset(words.split())


LOW_FIGURE = (
    r"\b(?:down to|back to|now at|is at|only(?= \S+ (?:full|used))) (?:about )?[1-7]?\d ?%(?! (?:free|left|avail))"
)
MENDED = (
    rf"{LOW_FIGURE}|"
    r"\b(?:fixed|resolved|solved|sorted|repaired|mended|cured|recovered|rebuilt|back (?:to normal|up|online)"
    r"|that (?:did it|worked)|did the trick|all good|(?:screen|display) came (?:back )?on"
    rf"|(?:picture|display|screen|power|network|(?:web)?site|signal|service|{UNITS}) (?:is|came) back"
    r"(?! (?:down|to|in|off)\b)"
    r"|(?:have|got|there is|there's) (?:a |the )?(?:picture|signal) (?:again|now|back)|starts (?:up )?now"
    r"|all is well|(?:amber|orange|red|yellow) (?:light|led) (?:is|went) (?:off|out)"
    r"|(?:plenty of|lots of|enough) (?:free )?(?:space|room|memory))\b"
)
SCREEN_OF_A_FAULT = (
    r"\b(?:blank|black|blue|dark|error|panic|crash|grub|rescue) (?:screen|display)"  # it can come back too
)
VANISHED = r"\b(?:gone|(?:went|gone) away|disappeared|vanished|stopped(?! working)|cleared(?: up)?$|(?:is|'s) over)\b"
IT_HAS_GONE = (
    r"^(?:(?:ok|okay|yes|yeah|yep) )?(?:(?:it|that)(?:'?s| is| has)? (?:now )?(?:gone|went away|cleared up|over)|gone)"
    r"\b(?! (?:up|down|to|over|back|off|out|again|full|blank|black|dark|dead|amber|orange|red|slow|read-only|\d+)\b)"
)
NO_REPORT = (
    r"\bworking (?:on|at)\b|\b(?:i|we)(?:'m|'re| am| are) working|\b(?:be|get|gets|ha(?:ve|s) to|an? fixed)\b"
    r"|^(?:ok|okay|good|fine)$|^ok now$|\bi(?:'?m| am) (?:ok|okay|fine|good)\b|\b(?:i|we)(?:'ve| have)? stopped\b"
)
WELL = (
    r"\b(?:fine|ok|okay|good|normal|normally|healthy|clean|alright|up|running|runs|active|online|works|working|boots"
    r"|fast|responsive|booted|booting|stays on|(?:has|have|is) (?:free )?(?:space|room))\b"
)
ONLY_WORKS = r"\b(?:works|working|runs|running|up|active|boots)\b"
ONLY_HUMS = r"\b(?:running|runs)$"  # as a machine with a blank screen does
TROUBLE = (
    r"\b(?:problems?|issues?|trouble|faults?|errors?|warnings?|alerts?|beep\w*|panics?|slowness|crash(?:es|ing)|failing"
    r"|happening"
    r"|(?:amber|orange|red|yellow) (?:light|led)|(?:blank|black) screen)\b"
)
_FAULTS = (
    r"full|fill(?:ed|ing)|blank|black|dark|dead|died|down|broken?|fail(?:s|ed|ing)?|crash\w*|degraded|slow|beep\w*"
    r"|amber|red|orange|out of (?:space|memory)|read-only|stopped|panic\w*|(?:9\d|100)(?= ?%)"
)
FAULTY = rf"\b(?:{_FAULTS})\b"
_BAD = rf"(?:{_FAULTS}|(?:an? |the |any )?(?:problem|issue|error|warning)s?|happen\w*|occur\w*)"
_EXISTS = r"(?:there|exists?|appears?|present)"  # that a disk no longer does is bad news
NO_LONGER = (
    rf"\bno (?:longer|more) {_BAD}\b|\b(?:{NOT}|no) {_BAD} (?:any ?more|any longer|now)\b"
    rf"|(?:{TROUBLE}|^it)(?:'?s| is| are)? (?:no longer {_EXISTS}|{NOT} {_EXISTS} (?:any ?more|any longer|now))\b"
)
NEVER_SO = rf"\b{NOT} (?:really |actually )?(?:{_FAULTS})\b"
NOT_WELL = (
    rf"\b(?:{NOT}|no|far from) (?:(?:really|actually|yet|quite|been|be|fully) )*(?:fix\w*|resolved|solved|gone|go away"
    r"|fine|ok|work\w*|running|start\w*|boot\w*|help\w*|stop\w*|last|space|room|picture)\b"
)
BACK = (
    r"\b(?:(?:it|that|problem|issue|fault|error|trouble|beeping|beeps)s?(?:'s| is| are| has| have)? (?:come |came )?"
    r"(?:back|returned)|came back|keeps? (?:coming back|returning)|spoke too soon"
    r"|(?:happen\w*|started|starts|doing it|same \w+) again"
    r"|still (?:there|happening|the same)|persists?)\b"
)
WAS = r"^(?!.*\b(?:again|still)\b).*\b(?:was|were|had been)\b"

CHANGE = r"\b(?:now|again|any ?more|no longer|any longer|no more|after all|this time)\b"
CORRECTION = (
    r"^\W*(?:(?:oh|no|wait)\W+)*actually\b|\b(?:sorry|correction|i meant?|my (?:mistake|bad)|i was (?:wrong|mistaken)"
    r"|i mis(?:spoke|typed|counted|read|heard|clicked)|scratch that|oops|turns out)\b"
)
ACTION = r"\b(?:restarted|rebooted|replaced|swapped|reseated|deleted|removed|freed|cleaned|emptied|plugged|resized)\b"
OPENS_WITH_AN_ACTION = rf"^(?:(?:i|we)(?:'ve| have)? )?(?:just )?{ACTION}"
DOUBT = (
    r"\b(?:maybe|perhaps|possibl[ey]|probably|might|may|could|should|ought|would|will|'ll|going to|gonna|being|think"
    r"|thought|guess|believe|suspect|suppos\w+|assum\w+|expect\w*|reckon|seem\w*|appear(?:s|ed)? to|apparently"
    r"|looks? (?:like|as)|hop(?:e|es|ed|ing|efully)|wish|fingers crossed|with (?:any )?luck|doubt\w*|unsure|sure"
    r"|certain|kind of|kinda|sort of|wonder\w*|whether|if|unless|until|when(?! (?:i|we) \w+ed\b)"
    r"|once (?:i|it|we|the)|want\w*|needs?"
    r"|try(?:ing)? to|please|let me|almost|nearly|mostly|partly|partially|half|barely|hardly|so far|temporar\w+"
    r"|for (?:now|a \w+|the moment)|briefly|sometimes|said|says|told|claims?|according|heard|allegedly|pretend\w*"
    rf"|kidding|joking|yeah right|dunno|idk|{NOT} (?:know|tell|say|true|confirm|check|test|verif)\w*|untested"
    r"|tomorrow|tonight|soon|later|(?:unplugged it|(?:turned|switched|powered|shut) it (?:off"
    r"|down))(?!.* (?:on|back)\b)"
    r"|anything but|(?:one|some|part) of the|sorted by|acknowledged|acked|silenced|muted|snoozed"
    r"|disabled (?:the )?(?:monitor|alert|warning)\w*|no idea)\b"
    r"|\?|[.,;] ?not\W*$|^\W*(?:is|are|has|have|does|was) (?:it|that|this|the|my)\b"
)
# These look like a doubt or a reservation, and are neither.
ASIDE = (
    r"(?<=[.!,;] )(?:what|why|how|which|anything|is there|(?:do|should|can|shall) (?:i|we))\b[^.!?]*\?"
    rf"|\b(?:(?:can|could) you |please )(?:please )?close\b[\w ]*\??|\b(?:no|{NOT}) need\b"
)
RESERVATION = (
    rf"\b(?:but|however|though|although|except|apart from|still|not(?! need)|no(?! more| longer| need| {TROUBLE}))\b"
)
OF_SOMETHING_ELSE = r"^\W*(?:(?:but|though|however)\W+)?(?:now )?(?:the |my |/)"
ELSEWHERE = rf"\b(?:other|another|different|second|spare) (?:\w+ )?(?:{MACHINE}|one|dis[kc]|drive|array|service)\b"
NOT_THE_PRESENT = (
    r"\b(?:yesterday|last (?:week|month|night|time)|earlier|ago|used to|should look|looked like|example|old output"
    r"|from before|before (?:it|the|this)|for comparison|normally|usually|supposed to|this morning"
    r"|(?:mon|tues|wednes|thurs|fri|satur|sun)day)\b|\b(?:was|showed|said|before)\W*$"
)
SOURCE = (  # of pasted output
    r"\b(?:this is|that's|that is|from|on) (?:my )?"
    r"(laptop|desktop|workstation|(?!sd[a-z]|nvme|md\d|eth\d|raid)[a-z][a-z-]{1,30}\d{1,4}(?=\W*$))"
)
REPLACED = r"\b(?:replaced|swapped|new) (?:\w+ ){0,2}(?:dis[kc]|drive|ssd|hdd|sd[a-z]|nvme\w+)\b"
ALL = r"\b(?:everything|both|all (?:of|the|is|are))\b"
DEVICE = r"^(?:/|(?:sd[a-z]|nvme\d\w*|md\d|eth\d)\d*$)"
THING = (
    r"(?<![\w/])/[\w./-]*\w|\b(?:sd[a-z]|nvme\d\w*|md\d+|printer|router|phone|modem|ups|ssh|vpn|wi-?fi)\b"
    r"|\b(?:(?:re)?start(?:ed)?|reload(?:ed)?) (?:the )?(?P<restarted>[\w.@-]*\w)"
)

# Words that do not tell one finding from another.
FILLERS = _each(
    "a an the my our its it that this they these those there i we ive im weve and so then also too as of on in at to "
    "is are was were be been being has have had got get gets does did do doesnt dont isnt arent not no now again any "
    "anymore longer more just all both everything things thing itself by already finally completely fully totally "
    "really actually definitely indeed perfectly properly yes yeah yep ok okay thanks thank you great good news "
    "update well oh sorry problem problems issue issues trouble fault faults error errors warning warnings alert "
    "message fixed resolved solved sorted repaired mended cured recovered back normal normally trick gone went away "
    "disappeared vanished stopped cleared over fine healthy alright works working happening happens looks shows one "
    "still after fix work go came come returned spoke soon happened same persists doing didnt wont hasnt help last "
    "with occur occurs occurring exist exists appear appears present time own for"
)
OF_THE_MACHINE = _each("machine computer pc laptop server desktop box host system up running runs online worked")
OF_ANY_FAULT = _each("broke broken down fail failed fails failing dead died started starts crashed keep keeps coming")

_STARTING = f"{' '.join(sorted(OF_THE_MACHINE))} boot boots booted booting start starts started"
_SCREEN = "screen display monitor picture signal video"
_FILESYSTEM = "disk disks drive space room filesystem partition volume storage full filled filling free plenty lots"
_DRIVE = "disk drive hard ssd hdd smart sectors failing failed"
_SERVICE = "service unit daemon app site website up running runs active online start starts started failing crashing"
# By the start of a finding's key. Its subject and the words of its title count as well.
WORDS_BY_KEY = {
    "report.no_power": f"{_STARTING} power dead",
    "report.power_cycles": f"{_STARTING} power stays",
    "report.no_display": f"{_STARTING} {_SCREEN} blank black dark",
    "report.beep_code": f"{_STARTING} beep beeps beeping code noise",
    "report.fault_light": "light lights led amber orange yellow red off out",
    "report.boot_error": f"{_STARTING} {_SCREEN}",
    "report.panic": f"{_STARTING} {_SCREEN} kernel panic panics crash crashes crashing",
    "disk.full": f"{_FILESYSTEM} enough out usage",
    "disk.inodes": f"{_FILESYSTEM} inodes",
    "disk.": _DRIVE,
    "raid.": "raid array mirror degraded rebuilt clean",
    "zfs.": "zfs pool zpool mirror degraded online",
    "fs.": "disk filesystem read-only writable",
    "unit.": f"{_SERVICE} down failed",
    "container.": f"container {_SERVICE}",
    "server.": "log logs",
    "web.": "site website page up down online",
    "memory.": "memory ram swap slow slowness fast responsive plenty enough out",
    "cpu.": "load cpu slow slowness speed fast responsive",
    "net.": "network link connection cable up down",
    "clock.": "clock time",
}
