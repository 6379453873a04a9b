"""All that a model is given before its first turn."""

from triage.agent.opening import opening
from triage.agent.tool_schemas import tools_for
from triage.core.events import BriefingFixed
from triage.remediation.workbench import Workbench


def briefing_for(bench: Workbench, system: str) -> BriefingFixed:
    tools = tools_for(bench.session.state)
    if bench.session.state.testimony.is_evidence:
        from triage.agent.relay_tools import relay_tool_definitions

        tools += relay_tool_definitions()
    return BriefingFixed(system=system, tools=tools, opening=opening(bench))
