"""The parts of a report that the terminal and the documents put into the same words."""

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
