"""The paths to each SAN volume, from `multipath -ll`."""

from dataclasses import dataclass, field

from triage.checks.engine import Output
from triage.core.regex import Regex

_HEAD = Regex(r"(\S++) (?:\(\S+\) ++)?dm-\d++ ")
_PATH = Regex(r"(?<![\d#])[\d#]++(?::[\d#]++){3} *+(?P<device>\S*+) *+[\d#:]*+ *+(?P<state>.*)")
_DOWN = Regex(r"failed|\w++ ++(?:faulty|shaky)")
_WORKING = Regex(r"(?:active|undef) ++(?:ready|ghost|undef) ++(?:running|unknown|live)")


@dataclass
class Map:
    name: str
    line: str
    paths: int = 0
    down: list[str] = field(default_factory=list)
    down_lines: list[str] = field(default_factory=list)


def parse_maps(output: Output) -> list[Map]:
    maps: list[Map] = []
    after_head = False
    for line in filter(None, (line.strip()[:300] for line in output.seen_lines())):
        head, path = _HEAD.match(line), _PATH.search(line)
        if head:
            maps.append(Map(head[1], line))
        elif path and maps:
            maps[-1].paths += 1
            if _DOWN.match(path["state"]):
                maps[-1].down.append(path["device"])
                maps[-1].down_lines.append(line)
            elif not _WORKING.match(path["state"]):
                output.mark_unparsed(line)
        elif path or (line.startswith("size=") and not after_head):
            output.mark_unparsed(line)
        after_head = head is not None
    return maps
