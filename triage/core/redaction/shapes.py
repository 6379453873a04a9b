"""Secrets that their own shape gives away: hashes of passwords, vendors' tokens and private keys."""

import re
from collections.abc import Iterator

from triage.core.redaction.looks import Look, look
from triage.core.redaction.syntax import Span, secret_in
from triage.core.regex import Regex

_TOKEN_STARTS = (
    r"gh[pousr]_|github_pat_|gl(?:pat|rt|dt|ptt|cbt|ft|oas|agent)-|GR1348941|gl(?:sa|c)_|xox[abeoprs]-|xapp-|sk-"
    r"|[sr]k_(?:live|test|prod)_|whsec_|AIza|GOCSPX-|ya29\.|hv[sbr]\.|npm_|hf_|pypi-|rubygems_|do[opr]_v1_|dckr_pat_"
    r"|tskey-|SG\.|xkeysib-|shp(?:at|ca|pa|ss)_|sntry[su]_|PMAK-|NRAK-|AKCp|ATATT|dt0c01\.|sha256~|AGE-SECRET-KEY-"
)
_TOKEN = Regex(rf"(?<![\w-])(?:{_TOKEN_STARTS})(?P<rest>[\w.-]{{16,}}+)")
# Each starts with a fixed string, which makes the search for it quick.
_SHAPES = [
    Regex(pattern)
    for pattern in (
        r"\$(?:[156y789]|gy|2[abxy]|apr1|argon2(?:id|i|d)|pbkdf2[\w-]{0,20}+|scrypt|sha1|[PHS])\$[\w./$=,+]{12,}+",
        r"\{(?:S?SHA(?:256|512)?|S?MD5|(?:\w{3,6}-)?CRYPT|PBKDF2[\w-]{0,9}+)\}[\w./$=+]{8,}+",
        r"\{(?:PLAIN|CLEAR|CLEARTEXT)\}(?P<secret>(?!\[REDACTED\])[^\s:]++)",
        r"SCRAM-SHA-256\$[\w:$=+/]++",
        r"md5[0-9a-f]{32}\b",
        r"pbkdf2_sha\d{1,3}\$[\w$=+/]++",
        r"grub\.pbkdf2\.[\w.]++",
        r"\*[0-9A-F]{40}\b",
        r"A(?<!\wA)[KS]IA[0-9A-Z]{16}\b",
        r"triage_[\w-]{43}(?![\w-])",
        r"eyJ(?<![\w-]eyJ)[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*+",
        r"PRIVATE KEY(?: BLOCK)?-----(?:\r?\n|\\n| )(?P<secret>(?>(?:(?!\s?-----)[\s\S]){1,20000}))\s?-----END",
        r"BEGIN [A-Z ]{0,20}PRIVATE KEY-----\s++(?P<secret>[A-Za-z0-9+/=]++)(?=\r?\n|\Z)",
        r"BEGIN OpenVPN [\w -]{1,40}-----\s++(?P<secret>[0-9a-f][0-9a-f\s]*[0-9a-f])",
    )
]
_LAST_LINE_OF_KEY = Regex(r"(?<![A-Za-z0-9+/=])[A-Za-z0-9+/=]++(?=\r?\n[^\n]{0,200}?-----END [A-Z ]{0,20}PRIVATE KEY)")
_BASE64_RUN = Regex(r"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{40,}+={0,2}|(?m:^[A-Za-z0-9+/]{18,39}+={1,2}(?=\r?$))")
_NEXT_LINES_END = r"\r?\n(?:[^\n]{0,200}[:\s-])?([A-Za-z0-9+/=]++)(?=\r?\n|\Z)"
_PEM_WIDTHS = (64, 70)
_PUBLIC_BLOCK = r"-----BEGIN (?:CERTIFICATE|[A-Z ]{0,8}PUBLIC KEY)[A-Z ]{0,10}-----[A-Za-z0-9+/=\s]*+-----END"
_PUBLIC_LABEL = r"(?:SHA256:|(?:ssh|ecdsa|sk)-[\w@.-]+ |LVM-|(?i:public ?key\W{1,3}|peer: ))\Z"
_LONG_PATH = r"/(?:var|usr|sys|dev|run|opt|srv|home|etc|org)/"


def shaped(text: str) -> Iterator[Span]:
    for shape in [*_SHAPES, _LAST_LINE_OF_KEY] if "-----END" in text else _SHAPES:
        yield from map(secret_in, shape.finditer(text))
    for token in _TOKEN.finditer(text):
        if look(token["rest"]) > Look.PLAIN or re.search(r"[A-Za-z0-9]{16}", token["rest"]):
            yield token.span()


def key_material(text: str) -> Iterator[Span]:
    """Random-looking base64 with no label, which is all that `head` or `tail` may show of a key."""
    public = [block.span() for block in re.finditer(_PUBLIC_BLOCK, text)][::-1]
    for run in _BASE64_RUN.finditer(text):
        while public and public[-1][1] <= run.start():
            public.pop()
        if (public and public[-1][0] <= run.start()) or re.match(_LONG_PATH, run[0]):
            continue
        capitals = sum(map(str.isupper, run[0])) / len(run[0])
        labelled = re.search(_PUBLIC_LABEL, text[max(0, run.start() - 50) : run.start()])
        labelled = labelled or re.search(r'/redfish/v1/[^\s"?]*\Z', text[max(0, run.start() - 300) : run.end()])
        least = 0.06 if len(run[0]) in _PEM_WIDTHS else 0.18  # by chance, a key's line can have few
        if capitals >= least and not run[0].isupper() and not labelled:
            yield run.span()
            if len(run[0]) in _PEM_WIDTHS and (rest := re.compile(_NEXT_LINES_END).match(text, run.end())):
                yield rest.span(1)  # a key's last line is too short to be known by itself
