"""What the kernel says when memory, a processor, a bus or the cooling is in trouble."""

from triage.checks.rulebook.board import (
    BOARD_MACHINE_CHECK,
    BOARD_OVERHEATED,
    BOARD_PCIE_CORRECTED,
    BOARD_PCIE_UNCORRECTED,
    BOARD_THROTTLED,
    BOARD_UNDERVOLTAGE,
    MEMORY_CORRECTED,
    MEMORY_UNCORRECTED,
)
from triage.checks.signs.sign import FOREVER, MONTH, WEEK, Sign

_DIMM = r"(?:.*? on (?!unknown|any memory)([^\s(]+))?"
_PCI = r"([0-9a-f]{4,5}:[0-9a-f:.]{7}): "
# The first digit of a machine check's status holds its "valid" and "uncorrected" bits.
_STATUS = r"Machine Check(?: Exception| Event)?: \w+ Bank \d+: "
_MEMORY_SECTION, _PCIE_SECTION = "section_type: memory error", "section_type: PCIe error"

SIGNS = (
    Sign(
        MEMORY_UNCORRECTED,
        (
            rf"EDAC \w*MC\d+: (?:[1-9]\d* )?UE\b{_DIMM}",
            r"Uncorrected hardware memory error|hardware memory corruption|Memory failure: 0x|MCE 0x\w+: ",
            r"error_type: \d+, (?:multi-bit ECC|multi-symbol chipkill ECC|scrub uncorrected error)",
        ),
        example="EDAC MC0: 1 UE memory read error on DIMM_B1",
        near_miss="EDAC MC0: 1 CE memory read error on DIMM_B1",
        subject="memory",
        fresh=FOREVER,
        kept=FOREVER,
    ),
    Sign(
        MEMORY_UNCORRECTED,
        ("event severity: (?:recoverable|fatal)",),
        example="event severity: recoverable\nsection_type: memory error",
        near_miss="event severity: corrected\nsection_type: memory error",
        subject="memory",
        fresh=FOREVER,
        kept=FOREVER,
        near=_MEMORY_SECTION,
    ),
    Sign(
        BOARD_MACHINE_CHECK,
        (
            rf"{_STATUS}[abef][0-9a-f]{{15}}",
            r"\[Hardware Error\]: +(?:Uncorrected, software|System Fatal error|Deferred error|event severity: fatal)",
            r"Fatal (?:local )?[Mm]achine check|Processor context corrupt|MC\d+_STATUS\[(?:Over|-)\|UE\|",
        ),
        example="CPU 4: Machine Check: 0 Bank 5: be00000000800400",
        near_miss="CPU 4: Machine Check: 0 Bank 7: 8c00004000010091",
        subject="processor or board",
        fresh=MONTH,
        kept=FOREVER,
    ),
    Sign(
        BOARD_MACHINE_CHECK,
        ("event severity: recoverable",),
        example="event severity: recoverable\nsection_type: general processor error",
        near_miss="event severity: recoverable\nsection_type: PCIe error",
        subject="processor or board",
        fresh=MONTH,
        kept=FOREVER,
        not_near=f"{_MEMORY_SECTION}|{_PCIE_SECTION}",
    ),
    Sign(
        MEMORY_CORRECTED,
        (
            rf"EDAC \w*MC\d+: (?:[1-9]\d* )?CE\b{_DIMM}",
            rf"{_STATUS}[89cd][0-9a-f]{{15}}",
            r"\[Hardware Error\]: +(?:Corrected error|event severity: corrected|Machine check events logged)",
        ),
        example="EDAC MC0: 1 CE memory read error on DIMM_B1",
        near_miss="EDAC MC0: Giving out device to module skx_edac",
        subject="memory or processor",
        kept=MONTH,
        not_near=_PCIE_SECTION,
    ),
    Sign(
        BOARD_PCIE_UNCORRECTED,
        (
            rf"{_PCI}.*PCIe Bus Error: severity=Uncorrect",
            r"AER: (?:Multiple )?Uncorrect\w+ \([\w-]+\) error (?:message )?received(?::| from) ([0-9a-f:.]{12})?",
            r"(?:PCI:|GPU )([0-9a-f:.]{10,12})\)?:.*GPU has fallen off the bus",
            rf"{_PCI}(?:xHCI host controller not responding, assume dead|HC died)",
            rf"{_PCI}.*(?:PCIe link lost|Adapter removed|GPU reset\(\d+\) failed|GPU Recovery Failed)",
            r"NMI: (?:PCI system error|IOCK error)",
        ),
        example="igb 0000:3b:00.0: PCIe Bus Error: severity=Uncorrected",
        near_miss="igb 0000:3b:00.0: PCIe Bus Error: severity=Corrected",
        subject="on the bus",
        fresh=WEEK,
        kept=MONTH,
    ),
    Sign(
        BOARD_PCIE_UNCORRECTED,
        ("event severity: recoverable",),
        example="event severity: recoverable\nsection_type: PCIe error",
        near_miss="event severity: corrected\nsection_type: PCIe error",
        subject="on the bus",
        fresh=WEEK,
        kept=MONTH,
        near=_PCIE_SECTION,
    ),
    Sign(
        BOARD_PCIE_CORRECTED,
        (
            rf"{_PCI}.*PCIe Bus Error: severity=Correct",
            r"AER: (?:Multiple )?Correct\w+ error (?:message )?received(?::| from) ([0-9a-f:.]{12})?",
        ),
        example="AER: Corrected error received: 0000:3b:00.0",
        near_miss="AER: enabled with IRQ 122",
        subject="on the bus",
        least_live=20,
    ),
    Sign(
        BOARD_PCIE_CORRECTED,
        ("event severity: corrected",),
        example="event severity: corrected\nsection_type: PCIe error",
        near_miss="event severity: corrected\nsection_type: memory error",
        subject="on the bus",
        least_live=10,
        near=_PCIE_SECTION,
    ),
    Sign(
        BOARD_THROTTLED,
        (r"temperature (?:is )?above threshold, cpu clock (?:is )?throttled",),
        example="CPU2: Core temperature above threshold, cpu clock throttled",
        near_miss="CPU2: Core temperature/speed normal",
        subject="processor",
    ),
    Sign(
        BOARD_UNDERVOLTAGE,
        ("Under-?voltage detected",),
        example="hwmon hwmon1: Undervoltage detected!",
        near_miss="hwmon hwmon1: Voltage normalised",
        subject="board",
    ),
    Sign(
        BOARD_OVERHEATED,
        (r"[Cc]ritical temperature reached|HARDWARE PROTECTION shutdown \(Temp",),
        example="thermal_zone0: critical temperature reached (105 C)",
        near_miss="ACPI: thermal: Thermal Zone [TZ00] (45 C)",
        subject="machine",
    ),
)
