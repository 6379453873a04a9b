"""How a person says that they cannot, or will not, do what they were asked."""

from triage.core.regex import Regex

_LONGEST = 400  # characters
_OPENING = r"(?:(?:sorry|no|nope|um+|hm+|well|ok(?:ay)?|sadly|unfortunately|please|just|i'?m afraid|let'?s)\W+){0,3}"
_I = r"(?:(?:i|we)(?:'?m| am|'?re| are)? (?:really |just |still |simply )?)?"
_CANNOT = r"(?:can ?not|can'?t|could ?n[o']?t|won'?t|will not|unable(?: to)?|not able(?: to)?|do ?n[o']?t want to)"
# "I can't see any lights" and "I can't turn it on" are answers, so only these verbs may follow.
_DO = (
    r"(?:do|run|check|test|try|paste|copy|type|send|share|provide|give|answer|access|reach|sudo|ssh|use|execute|look"
    r"|log ?[io]n\w*|get (?:to|in|into|on|at|that|this|there|access|root|the output|a (?:shell|prompt|terminal))"
    r"|see (?:it|that|the (?:machine|server|computer))|(?:see|hear) (?:\w+ ){1,2}from here|tell you|connect"
    r"|open (?:an? |the )?(?:terminal|shell|console))\b.*"
)
_MEANS = (
    r"(?:\w+ ){0,2}(?:access|shell|root|sudo|rights|permissions?|privileges|terminal|console|login|password|ssh"
    r"|way (?:to|of))"
)
_THEN = r"(?:\s*[,.;:!(\u2013\u2014-].*| (?:right now|now|today|sorry|at the moment|from here|because|as|since)\b.*)?"
_DECLINES = Regex(
    rf"(?s)\W*{_OPENING}(?:"
    rf"(?:i'?ll |i )?(?:skip|pass)(?: (?:it|this|that|on|one|the|question|step|please))*{_THEN}|next(?: question)?\W*"
    rf"|n/a\W*|no can do\W*|(?:that'?s |that is |it'?s |it is )?(?:not possible|impossible){_THEN}"
    rf"|{_I}{_CANNOT}(?: {_DO}|{_THEN})|(?:i'?d |i would )?(?:rather|prefer) not\b.*"
    rf"|(?:{_I}(?:have|got) |i'?ve (?:got )?|there(?: is|'?s) )?no {_MEANS}\b(?! (?:light|led)).*"
    rf"|{_I}(?:do ?n[o']?t have|have ?n[o']?t got|lack) {_MEANS}\b.*|{_I}do ?n[o']?t know how\b.*|how do i\b.*"
    rf"|{_I}(?:not (?:there|here|at|near|on ?site|in front|in the (?:office|building|data ?cent\w+)|allowed|permitted"
    rf"|root)|away|remote|off ?site|on my phone|refuse|decline)\b.*|not (?:right )?now{_THEN}|(?:maybe )?later\W*"
    r"|(?:that|this|it)(?:'?s| is) not something (?:i|we)\b.*|it (?:won'?t|will not|does ?n[o']?t) let me\b.*"
    rf"|.*\b(?:so|but) (?:i|we) {_CANNOT}\W*"
    rf"|(?:permission|access) denied\W*|(?:it(?:'?s| is) |that(?:'?s| is) |\w+ is )?not (?:installed|available)\W*"
    r")"
)
# All that a shell prints when the command itself could not run.
_COULD_NOT_RUN = Regex(
    r"(?:.*[$#] .*\n)?(?:(?:-?\w*sh|sudo): .*(?:not found|permission denied|password is required)|command not found"
    r"|command '\S+' not found[\s\S]*|\S+ is not in the sudoers file.*|unit \S+ could not be found"
    r"|(?:dmesg|cat|smartctl|du): .*(?:not permitted|permission denied|no such file or directory))\W*(?:\n.*[$#])?"
)


def declines(answer: str) -> bool:
    if len(answer) > _LONGEST:
        return False
    said = answer.strip().lower().replace("\u2019", "'").replace("\r", "")
    return bool((said.count("\n") < 2 and _DECLINES.fullmatch(said)) or _COULD_NOT_RUN.fullmatch(said))
