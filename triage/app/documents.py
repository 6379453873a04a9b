"""The report as Markdown for a ticket, or as one self-contained HTML page."""

import re

import jinja2
from markupsafe import Markup, escape

from triage.app.card import step_lines
from triage.app.report import Report, ReportedRemediation
from triage.app.report_text import CATEGORY_TITLES, describe_brain, describe_usage, overview_of, utc
from triage.core.text import visible

# What could start markup anywhere in a line, a link or a mention; and what could at its start.
_MARKDOWN = re.compile(r"[\\`*\[\]|~@!]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])|:(?=//)|(?<=www)\.|^[#+=-]|(?<=^\d)[.)]")


def render(report: Report, form: str) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("triage.app"),
        finalize=_as_html if form == "html" else _as_markdown,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"fenced": _fenced, "steps": _steps, "utc": utc}
    template = environment.get_template("report.html" if form == "html" else "report.md")
    return template.render(
        report=report,
        overview=overview_of(report),
        categories=CATEGORY_TITLES,
        brain=describe_brain(report),
        usage=describe_usage(report),
    )


def _as_html(value: object) -> str:
    return escape(visible(str(value)))


def _as_markdown(value: object) -> str:
    if isinstance(value, Markup):
        return value
    text = _MARKDOWN.sub(lambda found: "\\" + found[0], " ".join(visible(str(value)).split()))
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _fenced(text: str) -> Markup:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return Markup(f"{fence}text\n{visible(text).rstrip()}\n{fence}")


def _steps(remediation: ReportedRemediation) -> str:
    return "\n".join(line.text for line in step_lines(remediation.steps, remediation.diffs))
