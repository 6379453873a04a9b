"""What a model's id says of the requests that it takes."""

import re

from triage.core.values import value_class

_ID = re.compile(
    r"(?:.*[./])?claude-(?P<family>[a-z]+)-(?P<major>\d{1,2})(?:-(?P<minor>\d{1,2}))?"
    r"(?:[-@](?:\d{8}|latest|default))?(?:-v\d+(?::\d+)?)?"
)


@value_class
class Release:
    family: str
    version: tuple[int, int]


@value_class
class Traits:
    """The defaults suit an id that says nothing, such as a deployment's own name."""

    window: int | None = None
    largest_output: int = 128_000
    thinks_adaptively: bool = True  # and takes an effort
    has_xhigh: bool = True
    binds_thinking: bool = False  # to all that came before it, so that an edit of the history voids it


def release_of(model: str) -> Release | None:
    """The same for an id with a date, or with a cloud's prefix and suffix."""
    if not (found := _ID.fullmatch(model.lower())):
        return None
    return Release(found["family"], (int(found["major"]), int(found["minor"] or 0)))


def traits_of(model: str, *, local: bool) -> Traits:
    if local:
        return Traits(thinks_adaptively=False)
    if not (release := release_of(model)):
        return Traits()
    if release.version <= (4, 5):
        is_early_opus = release.family == "opus" and release.version < (4, 5)
        return Traits(200_000, 32_000 if is_early_opus else 64_000, thinks_adaptively=False)
    if release.version == (4, 6):
        return Traits(1_000_000, 128_000 if release.family == "opus" else 64_000, has_xhigh=False)
    return Traits(1_000_000, binds_thinking=release.version > (5, 0))
