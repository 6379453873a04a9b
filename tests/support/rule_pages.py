"""Writes docs/rules from the rulebook: `make rule-pages`."""

import pkgutil
import re
from importlib import import_module
from pathlib import Path

from triage.checks import rulebook
from triage.checks.engine import Rule
from triage.checks.formats import FORMATS

FOLDER = Path(__file__).parents[2] / "docs/rules"
MODULES = {
    found.name: import_module(f"{rulebook.__name__}.{found.name}") for found in pkgutil.iter_modules(rulebook.__path__)
}
RULES_BY_PAGE = {
    name: [value for value in vars(module).values() if isinstance(value, Rule)] for name, module in MODULES.items()
}
RULES = [rule for rules in RULES_BY_PAGE.values() for rule in rules]

_GENERATED = "<!-- Generated from triage/checks/rulebook by `make rule-pages`. -->"
_INDEX = """\
# The rules

A finding's key is its rule, a colon and its subject, as in `disk.full:/var`. It is the same from run to run, so
`triage accept` can take it. A table gives each rule's usual level, and says when it differs. A name such as
`disk_routine_percent` is a limit that you can set under `[thresholds]` in [the settings](../settings.md).

A rule offers a fix only where the evidence leaves one answer and nothing of worth can be lost. Otherwise it advises.

| Page | The keys begin with |
|---|---|
{pages}

## Pasted output

`triage explain` runs the same rules on the output of: {formats}.
"""


def pages():
    rows = []
    for name, rules in RULES_BY_PAGE.items():
        prefixes = sorted({rule.key.partition(".")[0] for rule in rules})
        rows.append(f"| [{_title(name)}]({name}.md) | {', '.join(f'`{prefix}`' for prefix in prefixes)} |")
    index = _INDEX.format(pages="\n".join(rows), formats="; ".join(form.name for form in FORMATS))
    texts = {"README.md": index} | {f"{name}.md": _page(name) for name in MODULES}
    return {name: f"{_GENERATED}\n\n{text}" for name, text in texts.items()}


def _title(name):
    return MODULES[name].__doc__.partition("\n")[0]


def _page(name):
    rules = RULES_BY_PAGE[name]
    table = ["| Rule | Fires when | Level | Fix or advice |", "|---|---|---|---|", *map(_row, rules)]
    notes = [f"## `{rule.key}`\n\n{rule.notes.strip()}" for rule in rules if rule.notes]
    return "\n\n".join([f"# {MODULES[name].__doc__.strip()}", "\n".join(table), *notes]) + "\n"


def _row(rule):
    assert rule.fires_when, f"{rule.key} does not say when it fires"
    assert rule.fix or rule.advice, f"{rule.key} has neither a fix nor advice"
    advice = re.sub(r"\{(\w+)[^}]*\}", lambda field: field[1].upper(), rule.advice)
    cells = (f"`{rule.key}`", rule.fires_when, rule.impact.level, f"**Fix:** {rule.fix}" if rule.fix else advice)
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


if __name__ == "__main__":
    written = pages()
    for stale in FOLDER.iterdir():
        stale.unlink()
    for file_name, text in written.items():
        (FOLDER / file_name).write_text(text)
