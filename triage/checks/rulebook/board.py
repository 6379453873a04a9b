"""Memory modules and the board

These rules read the memory controller's error counters (EDAC), the hwmon sensors, `ipmitool sdr elist` and
[the kernel log](kernel.md). Some also fire for [a BMC](redfish.md). None proposes a fix: a finding names the part, and
says what to do and what to avoid. In a container the counters and sensors are the host's, and are not read.

`triage explain` reads the counters, `sensors` (also as JSON), and `ipmitool sdr` or `ipmitool sensor`. It does not
recognise `ipmitool sel` or FreeIPMI. A row that cannot be understood is listed, and keeps the outcome from `self_care`.
`ipmitool sensor` gives only raw bits for a discrete sensor such as a supply's status, so paste `sdr elist` for those.
"""

from triage.checks.engine import Rule
from triage.core.models import Category, Impact

_COOL = "Check the fans, dust, the heat sink and the room's cooling, and lower the load."

MEMORY_UNCORRECTED = Rule(
    "memory.uncorrected",
    Impact.DATA_AT_RISK,
    fires_when="A counter, the kernel log or the BMC shows any uncorrected memory error.",
    title="Uncorrected memory errors in {name}",
    meaning="Data in memory was lost, even if the kernel says that it recovered.",
    advice="Move the work off this machine and replace the module; the BMC's event log names its slot.",
    avoid="Restarting and carrying on, or clearing the event log before it is saved.",
    category=Category.HARDWARE,
)
MEMORY_CORRECTED = Rule(
    "memory.corrected",
    Impact.DEGRADED,
    fires_when="A counter, the kernel log or a module's metrics in the BMC show any corrected error.",
    title="Corrected memory or processor errors in {name}",
    meaning="No data was lost, but a part that keeps doing this often goes on to fail.",
    advice="Note the part and the count, and replace the part if the errors repeat.",
    avoid="Booting with mce=off.",
    category=Category.HARDWARE,
)
BOARD_MACHINE_CHECK = Rule(
    "board.machine_check",
    Impact.DATA_AT_RISK,
    fires_when="The kernel logs an uncorrected machine check, or the BMC a critical one.",
    title="The {name} reported an error that it could not correct",
    meaning="Results computed or stored at that moment may be wrong, and the machine may halt.",
    advice="Move the work elsewhere, then read the BMC's event log to find the part.",
    avoid="Booting with mce=off, restarting and carrying on, or clearing the event log before it is saved.",
    category=Category.HARDWARE,
)
BOARD_OVERHEATED = Rule(
    "board.overheated",
    Impact.PHYSICAL_DANGER,
    fires_when="The kernel logs that a critical temperature was reached.",
    title="The {name} reached its critical temperature",
    meaning="The kernel shuts down at this point to prevent damage.",
    advice="Take the load off, and have someone look at the fans and the room before it runs again.",
    avoid="Raising the trip point, or powering on again unchecked.",
    category=Category.HARDWARE,
)
BOARD_HOT = Rule(
    "board.hot",
    Impact.DEGRADED,
    fires_when="A temperature is at its high limit, or the BMC rates it unhealthy. It is urgent at the critical limit, "
    "and an emergency at the fatal or non-recoverable one.",
    title="{name} is too hot",
    meaning="Hot parts slow down, and at the critical limit the machine turns itself off.",
    advice=_COOL,
    avoid="Disabling throttling, or raising the limit.",
    category=Category.HARDWARE,
    notes="A chip with many sensors gets one finding, for the gravest. An input that is not wired reads about 127 C, "
    "and a limit that was never set reads 0, so on a chip, readings over 115 C and limits under 45 C are passed over.",
)
BOARD_THROTTLED = Rule(
    "board.throttled",
    Impact.DEGRADED,
    fires_when="The kernel logs that it slowed the processor down for heat.",
    title="The {name} was slowed down because it is too hot",
    meaning="It protects itself, at the cost of speed.",
    advice=_COOL,
    avoid="Disabling throttling.",
    category=Category.HARDWARE,
)
BOARD_FAN = Rule(
    "board.fan",
    Impact.FAILURE_IMMINENT,
    fires_when="A fan is below its minimum, or the BMC rates it unhealthy. A BMC's warning is routine.",
    title="The fan {name} has failed or is too slow",
    meaning="The parts that it cools may overheat under load.",
    advice="Clear or replace the fan, and watch the temperatures until then.",
    avoid="Lowering the alarm's threshold.",
    category=Category.HARDWARE,
    notes="An empty header reads 0 RPM too, so on a chip, a fan that stands still counts only if it is the CPU's.",
)
BOARD_POWER = Rule(
    "board.power",
    Impact.REDUNDANCY_LOST,
    fires_when="A supply has failed, or has lost its feed.",
    title="Power is at fault in {name}",
    meaning="One more fault could turn the machine off.",
    advice="Check the feed and the cord. If those are sound, replace the supply.",
    avoid="Pulling the supply that still works, or clearing the event log.",
    category=Category.HARDWARE,
)
BOARD_UNDERVOLTAGE = Rule(
    "board.undervoltage",
    Impact.DEGRADED,
    fires_when="The kernel logs too little voltage.",
    title="The {name} has had too little voltage",
    meaning="The processor slows down, and attached drives can drop out.",
    advice="Use a stronger power supply or a shorter cable, and power USB drives separately.",
    avoid="Turning the warning off.",
    category=Category.HARDWARE,
)
BOARD_SENSOR = Rule(
    "board.sensor",
    Impact.FAILURE_IMMINENT,
    fires_when="Another of the BMC's sensors is out of range, or reports a fault. A warning is routine.",
    title="The BMC's sensor {name} reports a fault",
    meaning="The board itself judges it to be out of order.",
    advice="Read the event log (`ipmitool sel elist`) for when it began, and check the part that it measures.",
    avoid="Clearing the event log.",
    category=Category.HARDWARE,
)
BOARD_PCIE_UNCORRECTED = Rule(
    "board.pcie_uncorrected",
    Impact.FAILURE_IMMINENT,
    fires_when="The kernel logs an uncorrected PCIe error, or that a card fell off the bus.",
    title="PCIe device {name} has had uncorrected errors",
    meaning="The card, its slot or its riser is unreliable.",
    advice="Name the card with `lspci -s`, read the BMC's event log, then reseat or replace it.",
    avoid="Booting with pci=noaer.",
    category=Category.HARDWARE,
)
BOARD_PCIE_CORRECTED = Rule(
    "board.pcie_corrected",
    Impact.DEGRADED,
    fires_when="The kernel logs corrected PCIe errors. A sweep needs 20 lines in a day, or 10 from the firmware.",
    title="PCIe device {name} has had corrected errors",
    meaning="No data was lost. A steady stream points at a poor contact or at link power saving.",
    advice="Watch the rate; if it keeps up, reseat the card and update its firmware.",
    avoid="Booting with pci=noaer.",
    category=Category.HARDWARE,
)
