"""Where each RAID vendor's tool prints the state of a volume, a drive, the controller, its cache or its battery."""

from collections.abc import Mapping
from dataclasses import field

from triage.core.values import value_class


@value_class
class Row:
    """`pattern` has the group `state`. It may have `name` and `within`; if not, a heading above gives the name.

    It should match the start of a row even if the state is lost.
    """

    kind: str
    pattern: str
    after: str = ""  # a pattern for the line above
    of_heading: bool = False  # it is the state of whatever was just named, and `kind` only a guess for when nothing was
    state: str = ""  # for a row that prints none


@value_class
class Tool:
    name: str
    command: str
    looks_like: str
    rows: tuple[Row, ...]
    headings: Mapping[str, str] = field(default_factory=dict)  # for each kind, the line that names such a part


def _said(label: str) -> str:
    return rf'"?(?i:{label})"?\s*+(?:[:=]\s*+"?(?P<state>[^"]*?)"?,?$|$)'


_LSI_ALERTS = (
    Row(
        "prediction",
        _said(r"Predictive Failure(?: Count)?|Drive has flagged[^:]*+|S\.M\.A\.R\.T alert flagged[^:=\"]*+"),
    ),
    Row("media errors", _said("Media Error(?: Count)?")),
    Row("battery", _said("Battery State") + r"(?<!:)"),  # old cards leave it empty
    Row("battery alert", _said("(?:Battery )?(?:Pack Missing|Replacement required)|Pack is about to fail[^:]*+")),
    Row("battery alert", _said("Remaining Capacity Low")),
)
STORCLI = Tool(
    "storcli",
    r"(?i)^(?:storcli|perccli)",
    r"^ *+(?:DG/VD |EID:Slt |Drive /c\d\S*+ State|Ctl ++Model.* Hlth|Controller Status = |Predictive Failure Count = )"
    r"|^(?:Cachevault|BBU)_Info|\"(?:DG/VD|EID:Slt)\"",
    (
        Row("volume", r"(?P<name>\d++/\d++)(?:$| ++[A-Z]\w*+ *+)(?P<state>\w*)"),
        Row("drive", r"(?P<name>\d*+:\d++) ++\d++(?:$| ++(?:Conf ++)?(?P<state>\w*))"),
        Row("controller", _said("Controller Status")),
        Row("controller", r"\d++ \S.* (?:On|Off|-) ++\S++ ++[YN-] ++\d++ ++(?P<state>[A-Za-z]++)$"),
        Row("battery", r"(?:CVPM\d++|i?BBU\w*+(?= ++(?:Optimal|Failed|Dgd)|.* \d++C\b)) *+(?P<state>\w*)"),
        Row("battery", r"(?:Battery )?State ++(?P<state>\w++)(?: \(.*)?$"),
        Row("battery alert", r"(?:Battery )?(?:Pack Missing|Replacement required) ++(?P<state>\w++)$"),
        *_LSI_ALERTS,
    ),
    {"drive": r'"?Drive /c\d++(?:/e(?P<within>\d++))?/s(?P<name>\d++) State'},
)
MEGACLI = Tool(
    "MegaCli",
    r"(?i)^(?:megacli|cmdtool2)",
    r"^ *+(?:Virtual D(?:rive|isk) ?: ?\d|Firmware state: |BBU status for Adapter|Predictive Failure Count: "
    r"|Media Error Count: |Battery (?:State|Replacement required) *+:|Critical Disks ++:|Adapter \d++: Get BBU"
    r"|Virtual drive ++: Target)",
    (
        Row("volume", _said("(?-i:State)"), of_heading=True),
        Row("drive", _said("Firmware state")),
        Row("cache", r"Current Cache Policy ?: (?P<state>WriteThrough)", after="Default Cache Policy ?: WriteBack"),
        Row("battery", "The required hardware component is (?P<state>not present)", after="FW error description"),
        Row("bad blocks", _said("Bad Blocks Exist")),
        Row("degraded volumes", r"Degraded ++: (?P<state>\d++)$"),
        Row("failed volumes", r"Offline ++: (?P<state>\d++)$"),
        Row("failed drives", _said("(?:Critical|Failed) Disks")),
        *_LSI_ALERTS,
    ),
    {
        "volume": r"(?i:Virtual D(?:rive|isk)) *+: ?(?:Target Id )?(?P<name>\d++)",
        "drive": r"(?:Slot Number: |Connector ++: .*Slot )(?P<name>\d++)",
    },
)
SSACLI = Tool(
    "ssacli",
    r"^(?:ssacli|hpssacli|hpacucli)",
    r"^\s?[ \t]*+(?:(?:logical|physical)drive \d|(?:Dynamic |HPE )?Smart (?:Array|HBA) |Battery/Capacitor Status:"
    r"|Controller Status: |Cache Status: |[Aa]rray [A-Z]++ \(Failed)",
    (
        Row("volume", r"logicaldrive (?P<name>\d++) \((?:[^,]++, [^,:]++[,:] (?P<state>[^,)]+))?"),
        Row("drive", r"physicaldrive (?P<name>\S++) \((?:.*(?:[BM], |\): )(?P<state>[^,)]+))?"),
        Row(
            "array", r"[Aa]rray (?P<name>[A-Z]++)(?: \((?![^)]*,|S[AoC]|NVMe|Parallel)|(?: \(.*\))?: )(?P<state>[^)]*)"
        ),
        Row("other", _said("Status"), of_heading=True),
        Row("controller", _said("Controller Status")),
        Row("cache", _said("Cache Status")),
        Row("battery", _said("Battery(?:/Capacitor)? Status")),
        Row("bad blocks", _said("Unrecoverable Media Errors")),
    ),
    {
        "volume": r"(?:Logical Drive: |logicaldrive )(?P<name>\d++)$",
        "drive": r"physicaldrive (?P<name>\S++)$",
        "array": r"Array: (?P<name>[A-Z]++)$",
    },
)
ARCCONF = Tool(
    "arcconf",
    r"(?i)^(?:arcconf|ipssend)",
    r"(?i)^ *+(?:Controllers found: \d|Status of logical d\w++ *+:|Logical devices/Failed|Device is a Hard drive)",
    (
        Row("volume", _said("Status of logical d(?:evice|rive)")),
        Row("drive", _said("State")),
        Row("task", _said("Current operation")),
        Row("prediction", _said(r"S\.M\.A\.R\.T\.(?: warnings)?")),
        Row("media errors", _said("Medium Error Count|Media Failures")),
        Row("controller", _said("Controller Status")),
        Row("battery", _said("Status"), after="Controller (?:Battery|ZMM) Information"),
        Row("battery", _said("Overall Backup Unit Status|Supercap Status|Backup Power Status")),
        Row("bad blocks", _said("(?:Failed|Defunct) stripes")),
        Row("failed volumes", r"(?i:Logical d\w++/\w++/\w++) *+: \d++/(?P<state>\d++)/"),
        Row("degraded volumes", r"(?i:Logical d\w++/\w++/\w++)(?: *+: \d++/\d++/(?P<state>\d++))?"),
        Row("failed drives", _said("Defunct disk drive count")),
    ),
    {"volume": r"(?i:Logical d(?:evice|rive) number) (?P<name>\d++)", "drive": r"Device #(?P<name>\d++)"},
)
TW_CLI = Tool(
    "tw_cli",
    r"^tw[_-]cli",
    r"^ *+(?:Unit ++UnitType|V?Port ++Status ++Unit|Ctl ++Model.* NotOpt|Name ++OnlineState|u\d++ ++RAID-\d++ ++[A-Z])",
    (
        Row("volume", r"(?P<name>u\d++)(?:$| ++[A-Z]\S*+ *+(?P<state>\S*))"),
        Row("drive", r"(?P<name>p\d++)(?:$| ++(?P<state>\S*))"),
        Row("drive", r"u\d++(?>(?:-\d++)+) ++DISK ++(?P<state>\S++)(?:.* (?P<name>p\d++) )?"),
        Row("battery", r"bbu(?:$| ++)(?:\S++ ++\S++ ++(?P<state>\S++))?"),
        Row("degraded volumes", r"(?P<name>c\d++) (?: *+\S++(?: ++\d++){3} ++(?P<state>\d++))?"),
        Row("battery", r"c\d++ ++\S++(?: ++[\d-]++){6} ++(?P<state>\w\S*)"),
    ),
)
MPT_STATUS = Tool(
    "mpt-status",
    r"^mpt-status",
    r"^ *+(?:ioc:?\d++ (?:vol_id|phy)|(?:log|phys)_id \d++ [A-Z])",
    (
        Row("volume", r"ioc:?\d++ vol_id[: ](?P<name>\d++)(?:.* state:? (?P<state>\w+))?"),
        Row("drive", r"ioc:?\d++ (?:phy|phys_id|spare_id)[: ](?P<name>\d++)(?:.* state:? (?P<state>[A-Z]+))?"),
        Row("volume", r"log_id (?P<name>\d++) *+(?P<state>\w*)"),
        Row("drive", r"phys_id (?P<name>\d++) *+(?P<state>[A-Z]*)"),
    ),
)
SAS_IRCU = Tool(
    "sas2ircu",
    r"^sas[23]ircu",
    r"^ *+(?:IR [Vv]olume \d|Status of volume ++:|Volume state ++:|Device is a Hard disk)",
    (Row("volume", _said("Status of volume|Volume state")), Row("drive", _said("State"))),
    {"volume": r"IR [Vv]olume (?P<name>\d++)", "drive": r"Slot # ++: (?P<name>\d++)"},
)
ARECA = Tool(
    "Areca CLI",
    r"^(?:cli(?:32|64)|areca[_-]?cli)",
    r"^ *+# ++(?:Name ++(?:Disks TotalCap|Raid Name)|(?:Ch#|Enc# Slot#) ++ModelName)",
    (
        Row("volume", r"(?P<name>\d++) .*?\dGB (?: *+[\d.]++GB ++\S++|\d\d/\d\d/\d\d) *+(?P<state>.*)"),
        # The last column is otherwise the name of the drive's set, which can be anything.
        Row("drive", r"(?P<name>\d++) ++\d++ (?!.*GB.*(?:GB|/\d\d/)).*\dGB ++(?:(?P<state>Failed)|\S)", state="OK"),
    ),
)
CCISS_VOL_STATUS = Tool(
    "cciss_vol_status",
    r"^cciss_vol_status",
    r"^ *+/dev/\S++ \(.{1,60} Volume \d\S*+ status:",
    (
        Row("volume", r"/dev/\S++ \(.* Volume (?P<name>\d++)(?:\S*+ status: *+(?P<state>[^.]*))?"),
        Row("controller", r"/dev/\S++ \(.* Enclosure .* status: *+(?P<state>[^.]*)"),
        Row("drive", r"connector (?P<within>\w++ box \d++) bay (?P<name>\d++) .* (?P<state>OK$|predictive failure)"),
        Row("failed drives", r"Total of (?P<state>\d++) failed physical drive"),
        Row("cache", r"Write cache (?P<state>\w++ disabled)"),
    ),
)
TOOLS = (STORCLI, MEGACLI, SSACLI, ARCCONF, TW_CLI, MPT_STATUS, SAS_IRCU, ARECA, CCISS_VOL_STATUS)
