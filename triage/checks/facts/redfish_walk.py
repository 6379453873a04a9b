"""Walks a BMC's resources: on that host only, within bounds, and never in a circle."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, urlsplit

from triage.checks.engine import Case, Output, Reading, read_all, together
from triage.checks.facts.redfish import Resource, parse_resource, subject_of
from triage.core.redaction import MARKER

MAX_READS = 1000  # for each topic
MAX_PAGES = 100  # of one collection
COUNT = "Members@odata.count"
_LOOK_THERE = "Look in the BMC's own console."


@dataclass
class Bmc:
    """What the walks of one sweep share."""

    case: Case
    answers: list[Output] = field(default_factory=list)

    @property
    def was_read_in_full(self) -> bool:
        """Whether no answer was lost, cut or garbled. What the BMC declines to show does not count."""
        return all(answer.is_whole for answer in self.answers)

    def path_of(self, link: str) -> str:
        """Empty if the link leads anywhere but to this BMC."""
        try:
            parts = urlsplit(link)
            origin = f"{parts.hostname}:{parts.port or (80 if parts.scheme == 'http' else 443)}"
        except ValueError:
            return ""
        if (parts.scheme or parts.netloc) and origin not in self.case.identity.addresses:
            return ""
        return quote(f"{parts.path}?{parts.query}".removesuffix("?"), safe="/:@+$=&?%", errors="replace")


class Walk:
    """The reads for one topic. Whatever it cannot reach becomes a gap under that topic's name."""

    def __init__(self, bmc: Bmc, topic: str, *, emergency: bool = False) -> None:
        self._bmc, self._topic, self._emergency = bmc, topic, emergency
        self._reads_left = MAX_READS
        self._kinds_of_gap: set[bool] = set()

    def miss(self, reason: str, advice: str = _LOOK_THERE, *, emergency: bool = False) -> None:
        """Lists only the first reason, and the first that could hide an emergency."""
        emergency = emergency or self._emergency
        if self._kinds_of_gap.isdisjoint({emergency, True}):
            self._bmc.case.unchecked(self._topic, f"{reason} {advice}".strip(), emergency=emergency)
        self._kinds_of_gap.add(emergency)

    def get(self, links: Iterable[str]) -> Reading[list[Resource]]:
        paths = list(dict.fromkeys(filter(None, map(self._followable, links))))
        if len(paths) > self._reads_left:
            self.miss(f"It takes more than {MAX_READS:,} reads, so the rest was left.")
            paths = paths[: self._reads_left]
        self._reads_left -= len(paths)
        answers = yield from read_all(*(f"GET {path}" for path in paths), about=self._topic)
        self._bmc.answers += answers
        return list(filter(None, map(self._parsed, answers)))

    def if_offered(self, link: str) -> Reading[Resource | None]:
        """For a short cut, which the BMC may decline with no loss."""
        if MARKER in link or not (path := self._bmc.path_of(link)):
            return None
        (answer,) = yield from read_all(f"GET {path}", about=self._topic)
        answer.accounted_for = True
        return parse_resource(answer)

    def linked(self, owners: Iterable[Resource], *names: str) -> Reading[list[Resource]]:
        return self.get(link for owner in owners for name in names for link in owner.links(name))

    def members(self, owners: Iterable[Resource], *names: str) -> Reading[list[Resource]]:
        """Of the collections that the owners link to under these names."""
        collections = yield from self.linked(owners, *names)
        listed = yield from together(map(self.members_of, collections))
        return [member for members in listed for member in members]

    def members_of(self, collection: Resource) -> Reading[list[Resource]]:
        pages = [collection]
        while page := (yield from self.page_after(pages)):
            pages.append(page)
        given, links = self._on(pages)
        self.expect_all(collection, len(given) + len(links))
        return [*given, *(yield from self.get(links))]

    def listed(self, pages: list[Resource]) -> Reading[list[Resource]]:
        """The members on these pages alone."""
        given, links = self._on(pages)
        return [*given, *(yield from self.get(links))]

    def expect_all(self, collection: Resource, count: int) -> None:
        if count < (promised := collection.number(COUNT) or 0):
            self.miss(f"{collection.path} lists only {count} of its {promised} members.")

    def page_after(self, pages: list[Resource]) -> Reading[Resource | None]:
        first, link = pages[0], next_link(pages[-1])
        if not link:
            return None
        if len(pages) >= MAX_PAGES:
            self.miss(f"{first.path} has more than {MAX_PAGES} pages, so the rest was left.")
            return None
        if MARKER in link:  # a $skiptoken is masked like any token, but $skip asks for the same page
            link = f"{first.path}?$skip={sum(len(page.objects('Members')) for page in pages)}"
        if not (following := (yield from self.get([link]))):
            return None
        if following[0].value("Members") in (page.value("Members") for page in pages):
            self.miss(f"The pages of {first.path} lead in a circle, so some may be missing.")
            return None
        return following[0]

    def _on(self, pages: list[Resource]) -> tuple[list[Resource], list[str]]:
        """The members that are given in full, as log entries are, and the links to the others."""
        given: dict[str, Resource] = {}
        links: dict[str, None] = {}
        for page in pages:
            if not isinstance(page.value("Members"), list) and page.number(COUNT) != 0:
                self.miss(f"{page.path} lists no members.")
            for member in page.objects("Members"):
                link = str(member.get("@odata.id", ""))
                if is_given_in_full(member):
                    given[link or str(len(given))] = Resource(page.source, member, subject_of(link))
                elif link:
                    links[link] = None
                else:
                    self.miss(f"{page.path} lists a member with no link.")
        return list(given.values()), list(links)

    def _followable(self, link: str) -> str:
        if MARKER in link:
            self.miss(f"The link {link[:200]} was masked as a secret, so it was not followed.")
            return ""
        if not (path := self._bmc.path_of(link)):
            self.miss(f"The link {link[:200]} leads to another host, so it was not followed.", "Run Triage there.")
        return path

    def _parsed(self, answer: Output) -> Resource | None:
        if resource := parse_resource(answer):
            return resource
        answer.accounted_for = True
        if answer.timed_out or answer.refused:
            self.miss(answer.why_unanswered(), "")
            return None
        why = answer.stderr.strip() or "not a whole Redfish resource in JSON"
        if not why.startswith("HTTP "):  # the BMC did not decline, so it had something to say
            answer.mark_unparsed(why)
        reason = f"`{answer.command[:200]}` gave no usable answer ({why[:200]})."
        self.miss(reason, emergency=answer.could_hide_anything)
        return None


def next_link(page: Resource) -> str:
    return str(page.value("Members@odata.nextLink") or page.value("@odata.nextLink") or "")


def is_given_in_full(member: dict[str, Any]) -> bool:
    return not member.keys().isdisjoint({"Status", "Severity", "Message"})
