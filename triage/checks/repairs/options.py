"""What a line that a server rejects should have said. Where two readings are as likely, there is none."""

import re
from collections.abc import Iterable, Sequence

from triage.checks.facts.config_tests import Complaint
from triage.checks.facts.servers import Server, option_in, value_in
from triage.checks.facts.texts import Text
from triage.checks.repairs.spelling import meant
from triage.core.regex import Regex

_UNKNOWN = Regex(
    r"(?i)unknown (?:keyword|entry|variable|option|setting)|unrecognized configuration|Invalid command|Bad directive"
    r"|without loadmodule|not supported anymore|no longer supported"
)
# Without such a line a server would let more in, keep its data less safely, or serve something else.
_GUARDS = Regex(
    r"(?i)ssl|tls|auth|pass(?!ive)|secur|crypt|acl|allow(?!ed.packet)|deny|order|require|access|grant|priv|audit|protect"
    r"|rename|chroot|user|group|bind|listen|port$|socket|dir|fsync|sync_|synchronous|append|^save|flush_log|doublewrite"
    r"|wal_level|archive|log.bin|binlog|replica|slave|wsrep|read.only|sql.mode|lower.case|^sec|^http-re|^tcp-re|^req|^rsp"
    r"|server|backend|frontend|proxy|rewrite|redirect|header|root|alias|handler|php_admin|wsgi|forward|stub|trust|harden"
)
_DISPENSABLE = Regex(r"(?i)(?:_mem|buffers?|cache|_size|timeout|_cost|verbosity|loglevel)$|^log_|^local-data")
_CHOICES = Regex(r"(?:values:|following:|must be|expected|manager \() ?((?>(?:[\w'-]++(?:, or |, | or ))+)[\w'-]++)")
_TRUE, _FALSE = ("on", "yes", "true", "enabled", "enable", "1"), ("off", "no", "false", "disabled", "disable", "0")
_SIZE = Regex(r"(?i)(\d{1,15}) ?([kmgt])(?:i?b)?")
_LISTED = Regex(r"[#;]\s?([a-z]++[._-][\w.-]++)[ =]|[#;]([a-z]++) ?=")
_CURLY_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d\xa0", "''\"\" ")


def is_unknown(complaint: Complaint) -> bool:
    """Whether the server does not know the option at all."""
    return _UNKNOWN.search(f"{complaint.message} {complaint.hint}") is not None


def may_go(line: str, complaint: Complaint) -> bool:
    """Whether the server can do without the line, and nothing that it protects is given up."""
    option = option_in(line)
    if not option or option.startswith("[") or _GUARDS.search(option) or line.rstrip().endswith(("\\", "{", ":")):
        return False
    return is_unknown(complaint) or _DISPENSABLE.search(option) is not None


def known_options(server: Server, files: Iterable[Text]) -> set[str]:
    """A packaged file lists the options in its comments."""
    listed = (_LISTED.match(line) for file in files for line in file.lines)
    return {*server.options.split(), *(found[1] or found[2] for found in listed if found)}


def corrected(line: str, complaint: Complaint, server: Server, options: set[str], names: Sequence[str]) -> str | None:
    """`names` are those that its value may have been meant for."""
    readings = (
        line.translate(_CURLY_QUOTES),
        _with_known_option(line, complaint, options),
        _with_value(line, _meant_value(value_in(line), complaint, server)),
        _with_name(line, complaint.value or value_in(line), names),
        _without_slip(line, complaint, server),
    )
    return next((reading for reading in readings if reading and reading != line), None)


def _with_known_option(line: str, complaint: Complaint, options: set[str]) -> str | None:
    if offered := re.search(r"unknown keyword '([^']++)'.*did you mean '([^']++)' maybe", complaint.message):
        return _with_name(line, offered[1], [offered[2]])
    option = option_in(line)
    if not is_unknown(complaint) or option in options:
        return None
    spellings = {name.replace("-", "_"): name for name in options}
    plain = option.replace("-", "_")
    right = spellings.get(plain) or spellings.get(meant(plain, spellings) or "")
    return line.replace(option, right, 1) if right else None


def _with_name(line: str, wrong: str, names: Sequence[str]) -> str | None:
    right = meant(wrong, names) if wrong not in names else None
    return re.sub(rf"(?<![\w-]){re.escape(wrong)}(?![\w-])", lambda _: right, line, count=1) if right else None


def _with_value(line: str, value: str | None) -> str | None:
    if not value or not (old := value_in(line)):
        return None
    start = line.index(old, line.index(option_in(line)) + len(option_in(line)))
    return line[:start] + value + line[start + len(old) :]


def _meant_value(value: str, complaint: Complaint, server: Server) -> str | None:
    if is_unknown(complaint) and "wrong number of arguments" not in complaint.message:
        return None
    if server.size and (size := _SIZE.fullmatch(value)):
        number, unit = int(size[1]), size[2].upper()
        written = server.size.format(number=number, unit=unit, bytes=number * 1024 ** ("KMGT".index(unit) + 1))
        return written.replace("KB", "kB")
    if spaced := re.fullmatch(r"((?:\S++ ++)?\d++) ([mu]?s|min|[mhd])", value):
        return spaced[1] + spaced[2]
    said = f"{complaint.message} {complaint.hint}".replace("a Boolean value", "must be on or off")
    listed = _CHOICES.search(said)
    choices = [word for word in re.findall(r"[\w-]++", listed[1]) if word != "or"] if listed else []
    for alike in (_TRUE, _FALSE):
        if value.lower() in alike:
            return next((choice for choice in choices if choice.lower() in alike), None)
    before, _, last = value.rpartition(" ")
    right = meant(last, choices) if len(last) > 2 else None  # "of" is as near to "on" as to "off"
    return f"{before} {right}".lstrip() if right else None


def _without_slip(line: str, complaint: Complaint, server: Server) -> str | None:
    """Punctuation that is missing, or that belongs to another server's syntax."""
    text = line.rstrip()
    if re.fullmatch(r"\[[\w:.-]++", text):
        return f"{text}]"
    if server.comment == "#" and text.endswith(";") and "#" not in text:
        return text.removesuffix(";")
    for quote in "'\"":
        if text.count(quote) == 1 and re.search(rf"[=:\s]{quote}[^#]++$", text):
            return text + quote
    needs_equals = re.search("missing '='|parsing errors", complaint.message)
    if needs_equals and (parts := re.fullmatch(r"([a-z]++_\w++|command|user|directory|relayhost) ++([^=]++)", text)):
        return f"{parts[1]} = {parts[2]}"
    if server.name == "postgres" and "syntax error" in complaint.message:
        parts = re.fullmatch(r"(\s*+[\w.]++\s*+=\s*+)([^'\"#]*[^'\"#\s]|\"[^'\"]*+\")(\s*+#.*)?", text)
        return "{}'{}'{}".format(parts[1], parts[2].strip('"'), parts[3] or "") if parts else None
    return None
