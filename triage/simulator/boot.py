"""Brings a machine into the state that its scenario describes."""

from datetime import timedelta

from triage.simulator.files import NOW
from triage.simulator.machine import Machine
from triage.simulator.programs import PROGRAMS
from triage.simulator.scenario import Scenario
from triage.simulator.systemd import start
from triage.simulator.units import install


def boot(scenario: Scenario) -> Machine:
    machine = Machine(scenario, PROGRAMS)
    for position, name in enumerate(scenario.units):
        machine.services[name] = install(machine.files, scenario, name, pid=612 + 37 * position)
    for pid, process in scenario.processes.items():
        machine.spawn(pid, process)
    for service in machine.services.values():
        if not service.unit.stopped:
            start(machine, service, NOW - timedelta(minutes=service.unit.minutes_old), as_found=True)
    return machine
