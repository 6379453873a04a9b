"""Which of an inventory's arguments for `ssh` are passed on: those about the login, and none about the session."""

import getopt
import re
import shlex
from functools import lru_cache

from triage.app.inventory.variables import OutOfReach
from triage.core.files import full_path
from triage.transports.ssh.route import LOGIN_FLAGS, SSH_FLAGS

Option = tuple[str, str]  # a flag, and its value if it takes one
_OF_THE_SESSION = "AaDEegLMqRTtvwXxYy"  # forwardings, terminals and logging
# Unlike some flags, a keyword cannot override one that Triage has given before it.
_AS_KEYWORD = {"-l": "User", "-p": "Port", "-S": "ControlPath"}
_SESSION_KEYWORDS = re.compile(
    r"(local|remote|dynamic)forward|forward\w+|tunnel\w*|(permit)?localcommand|remotecommand|requesttty|sessiontype"
    r"|stdinnull|forkafterauthentication|controlmaster|controlpersist|loglevel|escapechar"
)
_PASSWORD = re.compile(r"sshpass\s+(-v\s+)?-v?p|SSHPASS=|--proxy-auth[ =]\S+:|://[^\s/:@]+:[^\s/@]+@")


@lru_cache(maxsize=256)
def _parsed(variable: str, text: str) -> list[Option]:
    try:
        options, rest = getopt.getopt([word.strip() for word in shlex.split(text) if word.strip()], SSH_FLAGS)
    except ValueError:
        raise ValueError(f"its {variable} has a quote that is never closed") from None
    except getopt.GetoptError:
        raise ValueError(f"its {variable} has an option that ssh does not know, or one that lacks its value") from None
    if rest:
        raise ValueError(f"its {variable} has a word that ssh would take for the host; check the quotes")
    return options


def login_options(variable: str, text: str) -> list[Option]:
    if _PASSWORD.search(text):
        raise OutOfReach(f"its {variable} holds a password, which the journal would keep; move it to your ssh_config")
    kept = []
    for flag, value in _parsed(variable, text):
        if not value.replace("\t", " ").isprintable():
            raise ValueError(f"its {variable} has a control character")
        if flag in _AS_KEYWORD:
            kept.append(("-o", f'{_AS_KEYWORD[flag]}="{value}"'))
        elif flag in ("-F", "-i") and value != "none":
            kept.append((flag, str(full_path(value))))  # a session may be resumed from another folder
        elif flag[1] in LOGIN_FLAGS:
            kept.append((flag, value))
        elif flag[1] not in _OF_THE_SESSION:
            raise OutOfReach(f"its {variable} has {flag}, with which ssh gives no shell; take that out")
    return [option for option in kept if not _SESSION_KEYWORDS.fullmatch(keyword_of(option)[0])]


def keyword_of(option: Option) -> tuple[str, str]:
    """What a -o sets, in lower case, and to what."""
    keyword, *value = re.split(r"[\s=]+", option[1], maxsplit=1) if option[0] == "-o" else [""]
    return keyword.strip('"').lower(), "".join(value).strip("\"'")
