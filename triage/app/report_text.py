"""The parts of a report that the terminal and the documents put into the same words."""

import re
from datetime import UTC, datetime

from triage.app.report import Report
from triage.core.models import Category
from triage.core.text import one_line, plural

CATEGORY_TITLES = {
    Category.HARDWARE: "Hardware",
    Category.SOFTWARE_FIXABLE: "Software",
    Category.NEEDS_HUMAN: "Needs a person",
}


def describe_brain(report: Report) -> str:
    return f"{one_line(report.model)}, through {report.provider}" if report.model else report.brain


def describe_cost(report: Report) -> str:
    cost = report.usage.estimated_cost_usd
    return "cost unknown for this model" if cost is None else f"about ${cost:.2f}"


def describe_usage(report: Report) -> str:
    usage = report.usage
    sent = usage.prompt_tokens
    tokens = f"{sent:,} tokens in ({usage.cache_read_input_tokens:,} from the cache), {usage.output_tokens:,} out"
    return f"{plural(usage.requests, 'request')}, {tokens}; {describe_cost(report)}"


def utc(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S}"


def overview_of(report: Report) -> dict[str, str]:
    """With the latest changes in a line each, and no second line for edits in /etc that they already name."""
    overview = dict(report.overview)
    if latest := overview.get("Latest changes"):
        overview["Latest changes"] = re.sub(r"; (?=\d{4}-\d\d-\d\d )", "\n", latest)
        edited = re.sub(r"( and more)? \(latest .*", "", overview.get("Changed in /etc", "")).split(", ")
        if unnamed := [name for name in edited if name and f"/etc/{name} " not in latest]:
            overview["Changed in /etc"] = overview["Changed in /etc"] if unnamed == edited else ", ".join(unnamed)
        else:
            overview.pop("Changed in /etc", None)
    return overview
