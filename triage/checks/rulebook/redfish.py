"""A machine as its BMC sees it

These rules read a machine through its BMC; [past the wall](../past-the-wall.md#a-bmc) says how to connect.

A key is the rule and the part's place, as in `disk.failed:1/RAID/0` for drive 0 of the storage `RAID` in system 1.
Absent slots are passed over, and while a chassis is off, its low readings are no fault. The table holds the rules that
only a BMC fires. It also fires those for [temperatures, fans, supplies and memory errors](board.md), for
[drives](drives.md), and for [volumes and their controllers](arrays.md).

Triage reads both `Thermal` and `Power`, and `ThermalSubsystem`, `PowerSubsystem`, `Sensors` and leak detectors. A BMC
that names one part differently under the older and the newer of these gives two findings for it. Drives come from
`Storage`, `SimpleStorage`, each chassis and HPE's `SmartStorage`. One that appears twice, by its serial or in
`SimpleStorage` by its name, counts once, as the graver of the two shows it. HPE's and Dell's cache batteries are
read too.

BMCs write placeholders where they have no figure, and these are ignored: a limit of 0 or -1, a limit or reading at the
end of a register such as 65535, an impossible temperature, a lower limit that is not below the upper ones, a graver
limit inside a milder one, and any limit on a count of energy. A figure that is often a placeholder, such as 255, never
switches off a real limit. The sensor's own health still counts. A temperature sensor that is rated critical and reads
null is routine.

These are listed as not checked, and for drives, memory and the system itself they keep the outcome from `self_care`:

- what the BMC does not show, or shows with no health;
- a link that redaction has masked;
- a link or a redirect to another host or port, which is never followed;
- more than 100 pages of a collection or 1,000 reads for a topic, and pages that lead in a circle;
- an answer that outlasts `TRIAGE_COMMAND_TIMEOUT`. After three timeouts in a row, the rest of that round of reads is
  not asked for.

An answer that is not JSON, is over 8 MiB once indented, or gives a health that Redfish does not define keeps the
outcome from `self_care` whatever it is about.

A `$skiptoken` in a link is masked like any token, so the next page is asked for with `$skip`. If the BMC does not take
that, the later pages are listed as not checked.

A log is read from its newer end, whichever that is, and only 30 days back. If the oldest entries come first, Triage
jumps to the last page with `$skip`, or reads every page where the BMC does not take that. Of Dell's lifecycle log,
which records every login, it reads only three pages. iLO counts a repeat in an old entry, so its logs are read whole.

The rules have been run on public recordings of vendors' BMCs and on sushy's emulator, and not on a live BMC.
"""

from triage.checks.engine import Rule
from triage.core.models import Category, Impact

_KEEP_THE_LOG = "Clearing the log before it is saved."

POWER_OFF = Rule(
    "power.off",
    Impact.SERVICE_DOWN,
    fires_when="A system is off.",
    fix="Power it on.",
    title="The system {name} is powered off",
    advice="Power it on, unless it was turned off on purpose.",
    notes="Powering on is the only change that a rule proposes, and like every change on a BMC it takes the second "
    "confirmation. It is withheld while there is an emergency, while no supply works, and while a temperature, fan, "
    "sensor, processor, log entry or unexplained roll-up is urgent. It is also withheld if the BMC began to answer and "
    "part of the answer could not be read. No rule proposes a reset.",
)
BOARD_REDUNDANCY = Rule(
    "board.redundancy",
    Impact.REDUNDANCY_LOST,
    fires_when="A group of fans or supplies is unhealthy.",
    title="The {name} are no longer redundant",
    advice="Find the one that is missing or dead, and replace it.",
    category=Category.HARDWARE,
)
BOARD_PROCESSOR = Rule(
    "board.processor",
    Impact.FAILURE_IMMINENT,
    fires_when="A processor is unhealthy. A warning is routine.",
    title="The processor {name} reports a fault",
    advice="Read the event log, and check its cooling.",
    category=Category.HARDWARE,
)
BOARD_DANGER = Rule(
    "board.danger",
    Impact.PHYSICAL_DANGER,
    fires_when="The event log has a critical thermal trip, smoke or a leak, or a leak detector is critical.",
    title="The {name} may not be safe to run",
    advice="Have someone look at the machine and its cooling before it runs again.",
    avoid=_KEEP_THE_LOG,
    category=Category.HARDWARE,
)
MEMORY_FAILED = Rule(
    "memory.failed",
    Impact.DATA_AT_RISK,
    fires_when="A memory module is rated critical.",
    title="The memory module {name} has failed",
    advice="Move the work off this machine, and replace the module.",
    category=Category.HARDWARE,
)
MEMORY_WARNING = Rule(
    "memory.warning",
    Impact.DEGRADED,
    fires_when="A memory module has a warning, and its metrics show no errors.",
    title="The memory module {name} needs attention",
    advice="Replace the module if this goes on.",
    category=Category.HARDWARE,
)
BMC_EVENT = Rule(
    "bmc.event",
    Impact.DEGRADED,
    fires_when="The event log has another warning or critical entry. It is urgent if critical and under a day old.",
    title="The {name} has a fault on record",
    advice="Check the part that it names. Then mark the entry resolved.",
    avoid=_KEEP_THE_LOG,
    category=Category.HARDWARE,
    notes="Age is measured by the BMC's own clock, if it tells the time. An entry counts for 7 days, or 30 if it is an "
    "emergency. It does not count once it is marked resolved, nor, short of an emergency, once a later entry withdraws "
    "it. Dell's fault list and Lenovo's active log hold only present faults, so these count however old they are. A "
    "network port that is down is only routine. An entry with no severity is judged by its words, and one with only a "
    "message id is titled by the words in that id.\n\n"
    "Notices are left out, whatever their severity: what HPE or Dell files under security or administration, logins, "
    "firmware updates, and resets, erasures and other work that went well. So are audit, security, maintenance, "
    "diagnostic, journal, dump and console logs. An entry which says that a part has failed is no notice, unless it is "
    "about a login or a security rating. The gravest 20 entries are shown, and any "
    "more are listed as not checked. So is an entry with no date; if it tells of an emergency, it also keeps the "
    "outcome from `self_care`, and the machine off.",
)
BMC_HEALTH = Rule(
    "bmc.health",
    Impact.FAILURE_IMMINENT,
    fires_when="A roll-up is unhealthy, and no part accounts for it. A warning is routine.",
    title="The BMC rates the {name} as {health}, and no part accounts for it",
    advice="Open the BMC's own console, which may name the part.",
    category=Category.HARDWARE,
    notes="The roll-ups are those of each system, chassis and manager, of storage, memory, processors, cooling and "
    "power, and HPE's and Dell's own. HPE's warning about the network and Dell's about the SEL are left out, since an "
    "unused port or an old entry sets them. `ServiceConditions` is only routine, and is left out if all its conditions "
    "are notices. The title gives the BMC's reason where it has one.",
)
