"""From the reason that Postfix gives to the setting behind it."""

import math
import re
from dataclasses import replace
from typing import NamedTuple

from triage.checks.engine import Cause, Reading, command, first_of, read, together
from triage.checks.facts.postfix import MAIN_CF, MASTER_CF, Setting
from triage.checks.facts.store_files import Written
from triage.checks.facts.texts import Place, text_of
from triage.checks.repairs import edits
from triage.checks.repairs.reversals import Reversal, reversal_of
from triage.checks.rules.mail.names import unresolved
from triage.checks.rules.mail.peers import ROUTES, unreachable
from triage.checks.rules.mail.server import RELOAD, Postfix, changed, reloaded
from triage.checks.rules.mail.tables import unbuilt
from triage.core.models import Verification
from triage.core.regex import Regex


class _Topic(NamedTuple):
    words: str  # in the reason
    settings: str  # the names of those that decide it
    advice: str


_TOPICS = (
    _Topic(
        r"SASL|said: 53[45]|said: 530(?!.*STARTTLS)|[Aa]uthentication (?:failed|required)",
        r"smtp_sasl_(?:auth_enable|password_maps|security_options|mechanism_filter)|relayhost",
        "The entry in the password table must begin with relayhost exactly, with its brackets and port. Correct it, "
        'and run postmap on it. "No worthy mechs" means that libsasl2-modules is missing, or plain text is forbidden.',
    ),
    _Topic(
        r"TLS|SSL|[Cc]ertificate",
        r"smtp_tls_(?:security_level|wrappermode|CA\w+|policy_maps|\w*protocols)|smtp_enforce_tls|relayhost",
        "Port 465 needs smtp_tls_wrappermode, and 25 and 587 must not have it. Mend the relay's TLS or the trusted "
        "certificates. A lower security level would let this mail, and the password, travel unprotected. "
        "If that is acceptable for one relay, give it `may` in smtp_tls_policy_maps, reload, and run `postqueue -f`.",
    ),
    _Topic(
        r"cannot update mailbox|mailbox file",
        r"\w*mailbox_\w*limit|home_mailbox|mail_spool_directory",
        "Archive that mailbox, or raise its limit, or correct its permissions.",
    ),
    _Topic(
        r"(?i)size (?:limit )?exceed|too (?:big|large)|exceeds size",
        "message_size_limit",
        "The default is 10240000 bytes, and an attachment grows by a third. If the limit is this server's, raise it: "
        "`postconf -e message_size_limit=BYTES && postfix reload`.",
    ),
    _Topic(
        r"loops back|forwarding loop|too many hops|own hostname",
        rf"{ROUTES}|mydestination|myhostname|virtual_alias_\w+",
        "Point the route at another server, or add the domain to mydestination if its mail belongs here.",
    ),
    _Topic(
        r"Relay access denied|Client host rejected|Access denied",
        r"mynetworks\w*|relay_domains|smtpd_(?:relay|client|recipient|sender)_restrictions|relayhost",
        "If that client is yours, have it log in, or add its one address to mynetworks and run `postfix reload`.",
    ),
    _Topic(
        r"(?i)unknown user|user unknown|address rejected",
        r"mydestination|myorigin|alias_maps|virtual_\w+_(?:maps|domains)|\w+_recipient_maps|\w*(?:canonical|generic)_maps",
        "A domain in mydestination is delivered here, and never sent on. Correct that, or add the address.",
    ),
    _Topic(
        r"Network is unreachable|Cannot assign requested address|type=AAAA|(?i:IPv6)",
        r"inet_protocols|smtp_bind_address6?|smtp_address_preference|relayhost",
        "If IPv6 does not work here, run `postconf -e inet_protocols=ipv4`, restart Postfix, and run `postqueue -f`. "
        "smtp_bind_address must be an address that this machine has.",
    ),
    _Topic(
        r"(?i)\bhelo\b|\behlo\b|cannot find your (?:reverse )?hostname|\bPTR\b",
        r"smtp_helo_name|myhostname|smtp_bind_address",
        "myhostname must be a full name that resolves to this machine, whose address resolves back to it.",
    ),
    _Topic(r"Insufficient system storage", r"queue_minfree|message_size_limit", "Free space under /var/spool/postfix."),
    _Topic(
        r"",
        rf"{ROUTES}|\w*milters|\w*(?:header|body)_checks",
        "Correct what the reason speaks of, and run `postfix check`.",
    ),
)
_NO_SERVICE = Regex(r"connect to (?:transport |subsystem )?(?:private|public)/([\w-]++): ")
_LONGEST_LIST = 5
_USUAL_LIMITS = {"message_size_limit": 10_240_000, "mailbox_size_limit": 51_200_000}
_ROOM_NEEDED = {"message_size_limit": 1.5, "queue_minfree": 1}
_GUARDS = r"mynetworks|restrictions|relay_domains|milters|_checks|content_filter|security_options|protocols"


def traced(postfix: Postfix, reason: str) -> Reading[Cause | None]:
    """The deepest link that is seen to fail on this machine, or on the way to its own relay."""
    stale = ROUTES if _topic_of(reason) is _TOPICS[-1] else _topic_of(reason).settings
    return first_of(
        [
            unbuilt(postfix, stale),
            _switched_off(postfix, reason),
            unresolved(postfix, reason),
            unreachable(postfix, reason),
            _wrong_kind_of_tls(postfix, reason),
            _mailbox_below_message(postfix, reason),
            _more_than_the_disk(postfix, reason),
            _lately_set(postfix, reason),
        ]
    )


def with_its_settings(postfix: Postfix, reason: str) -> Cause:
    """For a reason that could not be traced: the settings that bear on it."""
    topic = _topic_of(reason)
    settings = _bearing_on(postfix, reason)[:_LONGEST_LIST]
    listed = "; ".join(map(str, settings)) or f"the defaults, since {MAIN_CF} sets nothing about it"
    evidence = [quote for setting in settings for quote in setting.place.evidence]
    return Cause(evidence=evidence, advice=topic.advice, detail=f"It goes by {listed}.")


def advice_on(reason: str) -> str:
    return _topic_of(reason).advice


def commented_out(service: str) -> Reading[Cause | None]:
    """A service of master.cf that Postfix needs."""
    master = yield from text_of(MASTER_CF)
    entry = rf"{service}\s++(?:unix|fifo)\s"
    if not master.lines or master.matching(rf"^{entry}"):
        return None
    if len(numbers := master.matching(rf"^#\s*+{entry}")) != 1:
        return Cause(f"{MASTER_CF} has no service `{service}`", advice="Add it, or correct the setting that names it.")
    place = Place(master, numbers[0])
    cause = Cause(f"the service `{service}` is commented out in {place.where}", place.evidence)
    if re.match(r"#\s++(?:-o|flags=|user=)", master.line(place.number + 1)):  # it would run without its options
        return cause
    return reloaded(cause, f"Restore {place.where}", edits.rewrite(master, {place.number: place.line.lstrip("# ")}))


def _bearing_on(postfix: Postfix, reason: str) -> list[Setting]:
    """Those that the reason names, or else those of its topic."""
    named = [postfix.settings[word] for word in re.findall(r"\b[a-z]++_\w++", reason) if word in postfix.settings]
    return named or postfix.named(_topic_of(reason).settings)


def _lately_set(postfix: Postfix, reason: str) -> Reading[Cause | None]:
    """The one setting behind the reason that an earlier copy of main.cf has otherwise, or a limit just lowered."""
    if _topic_of(reason) is _TOPICS[-1] and "_" not in reason:
        return None
    settings = [own for own in _bearing_on(postfix, reason) if own.place.line.rstrip().endswith(own.value)]
    settings = [own for own in settings if not re.search(_GUARDS, own.name)]
    written = map(_written, settings)
    found = [own for own in (yield from together(map(reversal_of, written))) if own and _is_new(own)]
    if len(found) != 1:
        return None
    (reversal,) = found
    setting = postfix.settings[reversal.written.name]
    cause = reversal.beside(Cause(f"{setting} is new", setting.place.evidence, _topic_of(reason).advice))
    sends_a_password = "tls" in setting.name and postfix.value("smtp_sasl_auth_enable") == "yes"
    if sends_a_password or ("level" in setting.name and "not offered" not in reason):  # never to get past a certificate
        return cause
    return _reversed(cause, reversal)


def _is_new(reversal: Reversal) -> bool:
    name, value = reversal.written.name, reversal.written.value
    if name not in _USUAL_LIMITS:
        return reversal.is_from_a_copy
    earlier = reversal.value or str(_USUAL_LIMITS[name])
    return value.isdigit() and earlier.isdigit() and 0 < int(value) < (int(earlier) or math.inf)


def _mailbox_below_message(postfix: Postfix, reason: str) -> Reading[Cause | None]:
    yield from ()
    found = re.search(r"(\w*mailbox_\w*limit) is smaller than message_size_limit", reason)
    if not found or not (setting := postfix.settings.get("message_size_limit")) or not setting.value.isdigit():
        return None
    cause = Cause(f"{found[1]} is below {setting}, so no mail is delivered here", setting.place.evidence)
    line = f"{found[1]} = {setting.value}"
    own = postfix.settings.get(found[1])
    edit = edits.rewrite(own.place.file, {own.place.number: line}) if own else edits.append(setting.place.file, line)
    return reloaded(cause, f"Set `{line}` in {MAIN_CF}", edit)


def _more_than_the_disk(postfix: Postfix, reason: str) -> Reading[Cause | None]:
    """A limit by which even an empty disk would have too little room."""
    if not re.search("Insufficient system storage|not enough free space", reason):
        return None
    queue = postfix.value("queue_directory") or "/var/spool/postfix"
    listing = yield from read(command("df", "-B1", "--output=size", queue))
    if not (size := re.search(r"(?m)(?<!\S)\d++$", listing.stdout)):
        return None
    for setting in postfix.named("|".join(_ROOM_NEEDED)):
        if setting.value.isdecimal() and (needed := int(setting.value) * _ROOM_NEEDED[setting.name]) > int(size[0]):
            summary = f"{setting} needs {needed:,.0f} bytes free, and the whole disk of {queue} has {int(size[0]):,}"
            advice = f"Lower it: `postconf -e {setting.name}=BYTES && postfix reload`."
            cause = Cause(summary, (*setting.place.evidence, *listing.quote(size[0])), advice)
            reversal = yield from reversal_of(_written(setting))
            earlier = (reversal.value or "0") if reversal else ""
            if not reversal or not earlier.isdecimal() or int(earlier) * _ROOM_NEEDED[setting.name] > int(size[0]):
                return cause
            return _reversed(reversal.beside(cause), reversal)
    return None


def _written(setting: Setting) -> Written:
    return Written(setting.name, setting.value, setting.place.path, setting.place.number, setting.place.evidence)


def _reversed(cause: Cause, reversal: Reversal) -> Cause:
    written = reversal.written
    line = command("awk", f"NR == {written.number} {{print}}", MAIN_CF)
    verify = Verification(command=line, expect=f"# {written.name}" if reversal.value is None else reversal.value)
    return cause.mended(reversal.title, reversal.step, RELOAD, verify=verify)


def _topic_of(reason: str) -> _Topic:
    return next(topic for topic in _TOPICS if re.search(topic.words, reason))


def _switched_off(postfix: Postfix, reason: str) -> Reading[Cause | None]:
    if service := _NO_SERVICE.search(reason):
        return (yield from commented_out(service[1]))
    if reason != "deferred transport":
        return None
    for setting in postfix.named("defer_transports"):
        cause = Cause(f"{setting} holds it back", setting.place.evidence)
        if postfix.case.suspected:
            return changed(cause, setting, setting.value, "")
        return replace(cause, advice="If that is over: `postconf -e defer_transports= && postfix reload`, and flush.")
    return Cause("defer_transports held it back, and is clear now").mended("Send the mail that waits")


def _wrong_kind_of_tls(postfix: Postfix, reason: str) -> Reading[Cause | None]:
    """Only changes that keep TLS as strict as it was."""
    yield from ()
    for setting in postfix.named("smtp_tls_security_level"):
        if setting.value == "none" and re.search(r"said: 530.*STARTTLS", reason):
            return changed(
                Cause(f"the relay needs TLS, and has {setting}", setting.place.evidence), setting, "none", "may"
            )
    is_implicit = re.search(r":(?:465|smtps|submissions)$", postfix.value("relayhost"))
    for setting in postfix.named("smtp_tls_wrappermode"):
        if setting.value == "yes" and not is_implicit and "Cannot start TLS" in reason:
            cause = Cause(f"{setting} is for port 465, and the relay is {postfix.value('relayhost')}")
            return changed(cause.citing(*setting.place.evidence), setting, "yes", "no")
    return None
