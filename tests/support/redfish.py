"""The Redfish rules alone, with no server and no journal, for tests that try many trees."""

import json
from contextlib import suppress

from tests.support.bmc import ROOT
from triage.checks.engine import Case, Output
from triage.checks.rules.redfish import machine
from triage.core.events import Read
from triage.core.models import Identity


def examined(resource_at):
    """The case, and its reads. `resource_at` takes a path below the root, and gives None if there is nothing."""
    case, reads = Case(Identity(host_key="", hostname="bmc", user="", root=True)), []
    reading, answers = machine.examine(case), None
    with suppress(StopIteration):
        while True:
            probes = reading.send(answers and list(map(Output, answers)))
            answers = [_read(probe.command, resource_at(probe.command.removeprefix(f"GET {ROOT}"))) for probe in probes]
            reads += answers
    return case, reads


def _read(command, resource):
    if resource is None:
        return Read(command=command, ran=command, stderr="HTTP 404 Not Found", exit_code=1)
    return Read(command=command, ran=command, stdout=json.dumps(resource, indent=1, ensure_ascii=False), exit_code=0)
