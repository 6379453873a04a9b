"""Reads a BMC's log from its newer end, whichever that is, and only as far back as it matters."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import pairwise

from triage.checks.engine import Reading
from triage.checks.facts.redfish import Resource
from triage.checks.facts.redfish_entries import REPEATED, time_of
from triage.checks.facts.redfish_walk import COUNT, Walk, is_given_in_full, next_link

_LINKS_AT_ONCE = 50
_FEW_PAGES = 3  # which are simply read in order
_SKIP = re.compile(r"(?<=skip=)\d+")


@dataclass(frozen=True)
class LogReader:
    walk: Walk
    now: datetime
    span: timedelta
    most_pages: int

    def records(self, log: Resource) -> Reading[list[Resource]]:
        """Every one within the span, unless a gap says otherwise. Some older ones come with them."""
        found = yield from self.walk.linked([log], "Entries")
        if not found:
            return []
        first = found[0]
        members, count = first.objects("Members"), int(first.number(COUNT) or 0)
        is_all = count <= len(members) and not next_link(first)
        if is_all and len(members) > _LINKS_AT_ONCE and not any(map(is_given_in_full, members)):
            return (yield from self._by_links(first))
        head = yield from self.walk.listed([first])
        is_long = count > len(members) * (_FEW_PAGES if next_link(first) else 1)
        if members and is_long and not _falls(head) and (records := (yield from self._by_skipping(first, head))):
            return records
        return (yield from self._by_next_links(first, head))

    def _by_links(self, first: Resource) -> Reading[list[Resource]]:
        """One page lists them all, and each takes a read of its own."""
        links = first.objects("Members")
        start, *rest = (
            replace(first, data={"Members": links[index : index + _LINKS_AT_ONCE]})
            for index in range(0, len(links), _LINKS_AT_ONCE)
        )
        head = yield from self.walk.listed([start])
        if not _falls(head):
            return (yield from self._backward(first, head, [], (self.walk.listed([part]) for part in reversed(rest))))
        for number, part in enumerate(rest, 1):
            if self._reach_far_enough(head) or self._is_too_many(number, first):
                break
            head += yield from self.walk.listed([part])
        return head

    def _by_skipping(self, first: Resource, head: list[Resource]) -> Reading[list[Resource]]:
        """Empty if the BMC will not jump to its last page."""
        size = len(first.objects("Members"))
        skips = range(size, int(first.number(COUNT) or 0), size)
        last = yield from self.walk.if_offered(_skipping(first, skips[-1]))
        if not last or not last.objects("Members") or last.value("Members") == first.value("Members"):
            return []
        if next_link(last) and len(last.objects("Members")) >= size:  # its count may be too low
            return []
        tail = yield from self.walk.listed([last])
        earlier = (self._page(_skipping(first, skip)) for skip in reversed(skips[:-1]))
        return (yield from self._backward(first, head, tail, earlier))

    def _backward(
        self, first: Resource, head: list[Resource], tail: list[Resource], earlier: Iterable[Reading[list[Resource]]]
    ) -> Reading[list[Resource]]:
        for number, page in enumerate(earlier, 1):
            is_in_order = _never_rises((head + tail)[::-1])
            if (is_in_order and self._reach_far_enough(tail[::-1])) or self._is_too_many(number, first):
                break
            tail = (yield from page) + tail
        return head + tail

    def _by_next_links(self, first: Resource, records: list[Resource]) -> Reading[list[Resource]]:
        pages = [first]
        while not (_falls(records) and self._reach_far_enough(records)):
            if next_link(pages[-1]) and self._is_too_many(len(pages), first):
                break
            if not (page := (yield from self.walk.page_after(pages))):
                self.walk.expect_all(first, len(records))
                break
            pages.append(page)
            records += yield from self.walk.listed([page])
        return records

    def _page(self, link: str) -> Reading[list[Resource]]:
        return (yield from self.walk.listed((yield from self.walk.get([link]))))

    def _reach_far_enough(self, newest_first: list[Resource]) -> bool:
        if any(record.text(*REPEATED) for record in newest_first):  # then the oldest entry may tell of today
            return False
        times = _times(newest_first)
        return bool(times) and _never_rises(newest_first) and self.now - times[-1] > self.span

    def _is_too_many(self, pages_read: int, first: Resource) -> bool:
        if pages_read >= self.most_pages:
            self.walk.miss(f"{first.path} has more than {self.most_pages} pages, so the rest was left.")
        return pages_read >= self.most_pages


def _skipping(first: Resource, count: int) -> str:
    """In the BMC's own spelling, if its link to the second page shows one."""
    link = next_link(first)
    return _SKIP.sub(str(count), link) if _SKIP.search(link) else f"{first.path}?$skip={count}"


def _times(records: list[Resource]) -> list[datetime]:
    """Without those of a clock that had not been set, which starts at 1970 or 2000."""
    return [when for when in map(time_of, records) if when and when.year > 2000]


def _never_rises(records: list[Resource]) -> bool:
    return all(earlier >= later for earlier, later in pairwise(_times(records)))


def _falls(records: list[Resource]) -> bool:
    """Whether the newest clearly come first."""
    return len(set(_times(records))) > 1 and _never_rises(records)
