"""`triage mcp`, through the official client."""

import os
import re
import sys

import anyio
import pytest
from mcp import Client, StdioServerParameters, stdio_client

from tests.support.cli import on, statuses, triage_cli
from tests.support.model import edit, finding, proposal
from tests.support.sessions import mend_nginx

pytestmark = pytest.mark.slow


def converse(options, conversation):
    server = StdioServerParameters(
        command=sys.executable, args=["-m", "triage", "mcp", *map(str, options)], env=dict(os.environ)
    )

    async def connected():
        async with Client(stdio_client(server, errlog=sys.__stderr__)) as client:

            async def use(tool, **arguments):
                result = await client.call_tool(tool, arguments)
                return "error: " * result.is_error + result.content[0].text

            await conversation(client, use)

    anyio.run(connected)


def test_a_lab_fault_is_fixed_with_a_persons_approval_in_between(lab):
    lab.sh("sed -i s/worker_connections/worker_conections/ /etc/nginx/nginx.conf; ! systemctl restart nginx")

    async def repair(client, use):
        names = {tool.name for tool in (await client.list_tools()).tools}
        assert names == {
            "sweep",
            "run_read_command",
            "read_view",
            "request_command",
            "dispute_finding",
            "record_finding",
            "propose_remediation",
            "remediation_status",
        }
        assert "unit.failed:nginx.service" in await use("sweep")
        assert "worker_conections" in await use("run_read_command", command="nginx -t", purpose="Look")
        assert (await use("run_read_command", command="systemctl restart nginx")).startswith("error: Refused")
        assert "sshd" in await use("read_view", view="services")
        assert "model:1" in await use("record_finding", **finding("nginx -t", "unknown directive")["input"])
        steps = edit("/etc/nginx/nginx.conf", "conections", "connections"), "systemctl restart nginx"
        fix = proposal(*steps, verify="curl -fs http://127.0.0.1/")
        waiting = re.search(r"Remediation (\w+): pending", await use("propose_remediation", **fix))[1]
        assert (await use("approve", id=waiting)).startswith("error")
        assert (await use("propose_remediation", **proposal("sync"))).startswith("error")
        assert "failed" in await use("run_read_command", command="systemctl is-active nginx")

        assert triage_cli("approve", waiting).status == 0
        lab.wait_until("curl -f http://127.0.0.1/")
        assert f"{waiting}: verified" in await use("remediation_status", id=waiting)

    converse(on(lab), repair)
    report = triage_cli("report", "last", "--json").json
    assert (report["status"], statuses(report), {it["resolved"] for it in report["findings"]}) == (
        "completed",
        ["verified"],
        {True},
    )


def test_a_change_that_outlasts_its_client_is_finished_by_resume():
    async def propose_and_leave(client, use):
        assert "pending" in await use("propose_remediation", **mend_nginx()["input"])

    converse(["--mock"], propose_and_leave)
    report = triage_cli("resume", "last", "--json", stdin="y\n").json
    assert (report["status"], statuses(report)) == ("completed", ["verified"])


def test_a_requested_command_waits_for_a_person_and_is_not_offered_read_only():
    async def hints(client):
        tools = (await client.list_tools()).tools
        only_read = {tool.name for tool in tools if tool.annotations.read_only_hint}
        assert only_read == {"sweep", "run_read_command", "read_view", "remediation_status"}
        assert all(None not in tool.annotations.model_dump().values() for tool in tools)
        return {tool.name for tool in tools if tool.annotations.destructive_hint}

    async def ask(client, use):
        assert await hints(client) == {"propose_remediation", "request_command"}
        asked = await use("request_command", command="sync", purpose="To see")
        waiting = re.search(r"Request (\w+): pending", asked)[1]
        assert triage_cli("approve", waiting, "--accept-no-rollback").status == 0
        assert "It ran once" in await use("remediation_status", id=waiting)

    async def ask_in_vain(client, use):
        assert await hints(client) == set()
        assert "request_command" not in {tool.name for tool in (await client.list_tools()).tools}
        assert (await use("request_command", command="sync", purpose="To see")).startswith("error: Refused")

    converse(["--mock"], ask)
    converse(["--mock", "--capability", "EXECUTE_RO"], ask_in_vain)
