"""How grave a message says that it is, in plain text, JSON or logfmt."""

import json
from collections.abc import Mapping

from triage.core.regex import Regex

_WORDS = {
    "fatal": "emerg emergency alert crit critical fatal panic ftl",
    "error": "error err severe eror",
    "warning": "warn warning wrn",
    "info": "notice note info inf information log system debug dbg trace verbose deprecated",
}
_LEVELS = {word: level for level, words in _WORDS.items() for word in words.split()}
_IN_A_FIELD = _LEVELS | {"60": "fatal", "50": "error", "40": "warning", "30": "info", "20": "info"}  # pino, Bunyan
_IN_A_FIELD |= {"f": "fatal", "e": "error", "w": "warning", "i": "info"}  # MongoDB
_ANY = "|".join(_LEVELS)
_STATED = Regex(
    rf"(?<![\w/=%?&'\"-])({_ANY.upper()})(?![\w/=.-])|[\[<](?:\w*+:)?((?i:{_ANY}))\d? *+[\]>]"
    rf"|^(?:[\w./-]++: |\[[\w:.]++\] )?((?i:{_ANY}))(?::|\t)"
)
_PHP = Regex(r"(?:^|PHP message: |\] |stderr: \")PHP (?:\w++ )?(?i:(fatal|parse|warning|notice|deprecated))")
_PHP_LEVELS = {"fatal": "fatal", "parse": "fatal", "warning": "warning"}
_THROWN = Regex(
    r"Traceback \(most recent call last\)|Exception in thread |(?:Uncaught |Unhandled )"
    r"|[\w.$\\]*(?:Error|Exception)(?: \[\w++\])?(?::|$)"
)
_REDIS = {"# ": "warning", "* ": "info"}
_REQUEST = Regex(r'"[^"]*+" \d{3}\b|\d/[-+\d/]++ -?\d++ \+?\d++ \S++ \S++ [\w-]{4} \d++/')
_REQUESTED = Regex(r'"(?:\S{0,12}[A-Z]{3,8}) \S++ HTTP/|\[\d\d/\w{3}/\d{4}[: ]')
_PAIR = Regex(r'(?<!\S)([\w.@-]++)=("(?>(?:[^"\\]|\\.)*)"|\S*+)')
_HEAD = 120  # characters; a level comes before the message, and so before anything that a visitor typed

Fields = Mapping[str, object]


def level_of(message: str) -> str:
    stated = _STATED.search(message[:_HEAD])
    level = _LEVELS[next(filter(None, stated.groups())).lower()] if stated else ""
    request = _REQUEST.search(message) and _REQUESTED.search(message)
    if request and (not stated or level == "info" or stated.start() > request.start()):
        return "request"
    if php := _PHP.findall(message):  # which a web server passes on as an error, whatever it is
        return next((level for word, level in _PHP_LEVELS.items() if word in map(str.lower, php)), "info")
    if _THROWN.match(message):
        return "error"
    return _REDIS.get(message[:2], level)


def fields_in(message: str) -> Fields:
    """Of a line of JSON or logfmt. Any other has none."""
    if message.startswith('{"') or message.startswith('{ "'):
        try:
            return dict(json.loads(message))
        except (ValueError, RecursionError):
            return {}
    if not _PAIR.match(message):
        return {}
    pairs = {
        name: value.removeprefix('"').removesuffix('"').replace('\\"', '"') for name, value in _PAIR.findall(message)
    }
    return pairs if len(pairs) > 1 else {}


def field(fields: Fields, names: str) -> str:
    """The first of these that it has. A dot in a name also looks within an object."""
    for name in names.split():
        outer, _, inner = name.partition(".")
        nested = fields.get(outer)
        value = fields.get(name, nested.get(inner) if isinstance(nested, dict) else None)
        if isinstance(value, str | int | float) and value != "":
            return str(value).encode(errors="replace").decode()
    return ""


def level_in(fields: Fields) -> str:
    level = _IN_A_FIELD.get(field(fields, "level_name levelname level severity lvl log.level s").lower(), "")
    is_request = field(fields, STATUS).isdecimal() and field(fields, URL)
    return "request" if is_request and not field(fields, _ERROR) else level


def message_in(fields: Fields) -> str:
    """With the error, or the last line of the traceback, that it carries."""
    error = field(fields, _ERROR).replace("\\n", "\n").strip()
    cause = error.rpartition("\n")[2] if error.startswith("Traceback") else error.partition("\n")[0]
    said = field(fields, "msg message MESSAGE event log").strip().partition("\n")[0]
    return ": ".join(dict.fromkeys(filter(None, (said, cause))))


STATUS = "status status_code statusCode res.statusCode DownstreamStatus"
URL = "request_uri uri path url request request.uri req.url RequestPath"
_ERROR = (
    "err error err.message error.message exception exc_info exc stack_trace stack attr.message attr.error "
    "context.exception"
)
