"""The lines by which an Apache site rewrites and redirects, with those of the .htaccess in its DocumentRoot."""

import posixpath

from triage.checks.engine import Output, Reading, command, read
from triage.checks.facts.directives import Directive, Line
from triage.checks.facts.paths import is_plain
from triage.checks.facts.sites import Site
from triage.core.regex import Regex

_NAMES = "rewritecond", "rewriterule", "redirect", "redirectmatch", "redirectpermanent"
_ROW = Regex(r"(?P<path>/[^:]*+):(?P<number>\d{1,9}):(?P<text>.*\S.*+)")


def rewriting_of(site: Site) -> Reading[list[Directive]]:
    """In the order in which each file has them."""
    own = sorted(site.block.within(*_NAMES), key=lambda line: (line.path, line.line.number))
    root = site.block.inherited("documentroot")
    if not root or not is_plain(path := posixpath.normpath(f"{root.value}/.htaccess")):
        return own
    output = yield from read(command("grep", "-sHniE", f"^[[:space:]]*({'|'.join(_NAMES)})[[:space:]]", path))
    return [*own, *parse_htaccess(output, site.block)]


def parse_htaccess(output: Output, block: Directive) -> list[Directive]:
    """From `grep -Hn`."""
    found = []
    for printed in output.lines:
        if row := _ROW.match(printed):
            name, *words = row["text"].split()
            line = Line(row["path"], int(row["number"]), row["text"], output)
            found.append(Directive(name.lower(), line, block, [word.strip('"') for word in words]))
        else:
            output.mark_unparsed(printed)
    return found
