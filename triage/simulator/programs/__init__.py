"""The simulated machine's programs, by name. A scenario's recorded answers go before them."""

from triage.simulator.machine import Program
from triage.simulator.programs.listing import LISTING_PROGRAMS
from triage.simulator.programs.mounts import MOUNT_PROGRAMS
from triage.simulator.programs.processes import PROCESS_PROGRAMS
from triage.simulator.programs.services import SERVICE_PROGRAMS
from triage.simulator.programs.system import SYSTEM_PROGRAMS
from triage.simulator.programs.text import TEXT_PROGRAMS
from triage.simulator.programs.web import WEB_PROGRAMS
from triage.simulator.programs.writing import WRITING_PROGRAMS

PROGRAMS: dict[str, Program] = {
    **LISTING_PROGRAMS,
    **MOUNT_PROGRAMS,
    **PROCESS_PROGRAMS,
    **SERVICE_PROGRAMS,
    **SYSTEM_PROGRAMS,
    **TEXT_PROGRAMS,
    **WEB_PROGRAMS,
    **WRITING_PROGRAMS,
}
