"""What vendors' BMCs do that the schemas do not tell: placeholders, notices, places of their own and long logs."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.bmc import HEALTHY, ROOT, change
from tests.support.redfish import examined
from triage.checks.engine.ranking import consolidated
from triage.core.evidence import Quotable

NOW = datetime(2021, 6, 15, 12, tzinfo=UTC)  # by the healthy tree's clock
SYSTEM, INLET, THERMAL = "/Systems/1", "/Chassis/New/Sensors/Inlet", "/Chassis/Old/Thermal"
LOGS, RAID = f"{SYSTEM}/LogServices", f"{SYSTEM}/Storage/RAID.1"
SMART = f"{SYSTEM}/SmartStorage"
CARD = f"{SMART}/ArrayControllers/0"
BAY_1, BAY_2, LOGICAL = f"{CARD}/DiskDrives/1", f"{CARD}/DiskDrives/2", f"{CARD}/LogicalDrives/1"


def link(path):
    return {"@odata.id": ROOT + path}


def listing(*paths):
    return {"Members": list(map(link, paths))}


def rated(health="OK", **more):
    return {"Status": {"State": "Enabled", "Health": health}, **more}


def judged(*changes):
    tree = json.loads(HEALTHY)
    for each in changes:
        change(tree, json.loads(json.dumps(each)))
    case, reads = examined(tree.get)
    quotable = Quotable(dict(enumerate(reads)))
    return [quotable.substantiated(finding) for finding in consolidated(case.findings)], case.gaps, reads


def levels(*changes):
    findings, gaps, _ = judged(*changes)
    assert gaps == []
    return {finding.key: finding.level for finding in findings}


def limits(**figures):
    return {name: {"Reading": figure} for name, figure in figures.items()}


@pytest.mark.parametrize(
    ("units", "reading", "thresholds", "level"),
    [
        ("V", 0, limits(LowerCritical=65535, LowerFatal=65535, UpperCritical=65535), None),
        ("A", 3, limits(LowerCaution=65535), None),
        ("W", 3, limits(LowerCritical=655.35, UpperCritical=655.35), None),
        ("%", 30, limits(LowerCritical=255), None),
        ("Cel", 21, limits(LowerCaution=42, UpperCaution=42), None),
        ("Cel", -40, limits(LowerCritical=-1, UpperCritical=-1), None),
        ("Cel", 0, limits(LowerCritical=5), None),
        ("Cel", 255, limits(UpperFatal=100), None),
        ("Cel", -128, limits(LowerCritical=5), None),
        ("W", 2700, limits(UpperCaution=5800, UpperCritical=60), None),
        ("J", 2_000_000, limits(UpperCritical=270_000), None),
        ("Cel", 50, {"UpperCritical": {"Reading": 40, "Activation": "Disabled"}}, None),
        ("Cel", 95, limits(UpperCaution=65535, UpperCritical=90, LowerCritical=65535), "urgent"),
        ("V", 9, limits(LowerCritical=11, LowerFatal=65535, UpperCritical=65535), "urgent"),
        ("RPM", 0, limits(LowerCritical=600, UpperCritical=65535), "urgent"),
        ("RPM", 0, limits(LowerCritical=600, UpperCritical=255), "urgent"),
        ("RPM", 0, limits(LowerCritical=600, UpperCritical=-128), "urgent"),
        ("Cel", 95, limits(UpperCaution=127, UpperCritical=90), "urgent"),
        ("V", 14, limits(UpperCaution=65.535, UpperCritical=13.2), "urgent"),
        ("V", 9, limits(LowerCaution=-9999, LowerCritical=11), "urgent"),
        ("V", 260, limits(UpperCritical=255), "urgent"),
        ("Cel", 21, limits(LowerCritical=127, UpperCritical=127), None),
    ],
)
def test_placeholders_are_no_figures_and_hide_no_real_one(units, reading, thresholds, level):
    sensor = rated(Name="S", ReadingUnits=units, Reading=reading, Thresholds=thresholds)
    assert list(levels({INLET: sensor}).values()) == ([level] if level else [])


@pytest.mark.parametrize(("reading", "level"), [(None, "routine"), (65535, "urgent")])
def test_a_sensor_with_no_reading_keeps_its_bad_health(reading, level):
    sensor = rated("Critical", Name="S", ReadingUnits="Cel", Reading=reading)
    assert levels({INLET: sensor}) == {"board.sensor:New/S": level}


@pytest.mark.parametrize(
    ("state", "found"),
    [
        ("OK", {}),
        ("Warning", {"board.sensor:New/Tray": "urgent"}),
        ("Critical", {"board.danger:New/Tray": "emergency"}),
    ],
)
def test_a_leak_detector(state, found):
    leaks = "/Chassis/New/ThermalSubsystem/LeakDetection"
    tree = {
        "/Chassis/New/ThermalSubsystem LeakDetection": link(leaks),
        leaks: rated(LeakDetectors=link(f"{leaks}/LeakDetectors")),
        f"{leaks}/LeakDetectors": listing(f"{leaks}/LeakDetectors/1"),
        f"{leaks}/LeakDetectors/1": rated(state, Name="Tray", DetectorState=state),
    }
    assert levels(tree) == found


def entry(message=None, severity="Critical", hours=1, **more):
    return {"Severity": severity, "Created": (NOW - timedelta(hours=hours)).isoformat(), "Message": message, **more}


def hpe(**said):
    return {"Oem": {"Hpe": said}}


def logs(**entries):
    tree = {LOGS: listing(*(f"{LOGS}/{name}" for name in entries))}
    for name, members in entries.items():
        tree[f"{LOGS}/{name}"] = {"Id": name, "Entries": link(f"{LOGS}/{name}/Entries")}
        tree[f"{LOGS}/{name}/Entries"] = {"Members": members}
    return tree


def fan_event(number, code, **more):
    return entry(MessageId="0x59a2", SensorType="Fan", SensorNumber=number, EntryCode=code, **more)


FAN = "Fan 3 has failed."


@pytest.mark.parametrize(
    "tree",
    [
        logs(IML=[entry("Drive in bay 2 status changed to Erasing completed", **hpe(Categories=["Hardware"]))]),
        logs(Event=[entry(MessageId="iLOEvents.3.1.DrvArrPhysDrvEraseDone")]),
        logs(Event=[entry(MessageId="iLOSecurityEvents.1.1.OverallSecAtRisk")]),
        logs(Event=[entry(MessageId="iLOEvents.3.1.ServerResetDetected")]),
        logs(IEL=[entry("A user pressed the virtual button.", **hpe(Categories=["Power", "Administration"]))]),
        logs(IML=[entry(FAN, Oem={"Hp": {"Repaired": True}})]),
        logs(IML=[entry(FAN, **hpe(Repaired=True))], Event=[entry(MessageId="iLOEvents.3.1.FanFailed")]),
        logs(LC=[entry("The export cannot be completed.", Oem={"Dell": {"Category": "Configuration"}})]),
        logs(Sel=[entry(FAN, SensorNumber=3), entry("Fan 3 runs.", "OK", 0, SensorNumber=3)], LC=[entry(FAN)]),
        logs(LC=[entry("The port 1 network link is down."), entry("The port 1 network link is started.", "OK", 0)]),
        logs(SEL=[entry("[HDD-0001] Drive 3 is removed"), entry("[HDD-0002] Drive 3 is installed", "OK", 0)]),
        logs(IEL=[entry("Login failure from controller-1")]),
        logs(IEL=[entry('The security state of "System ROM scan" is "Failed".')]),
        logs(SEL=[entry("Module 1 was set to its defaults", None)]),
        logs(SEL=[entry(FAN, Created="2005-01-01T00:00:00Z")]) | {"/Managers/BMC DateTime": "2001-01-01T00:00:00Z"},
        logs(SEL=[], Log1=[entry(FAN)]) | {f"{LOGS}/Log1 Name": "Maintenance Event Log"},
        logs(SEL=[]) | {f"{LOGS}/SEL/Entries": {"Members@odata.count": 0}},
    ],
)
def test_entries_that_tell_of_no_present_fault(tree):
    assert levels(tree) == {}


@pytest.mark.parametrize(
    ("tree", "level", "ending"),
    [
        (logs(IML=[entry("Erasing of drive 2 failed")]), "urgent", "Erasing of drive 2 failed"),
        (logs(IML=[entry("System reset by the watchdog")]), "urgent", "watchdog"),
        (logs(IML=[entry("Supply 1 failure", **hpe(Categories=["Power", "Maintenance"]))]), "urgent", "1 failure"),
        (logs(IML=[entry(FAN, hours=900, **hpe(Updated=NOW.isoformat()))]), "urgent", FAN),
        (logs(IML=[entry("All links are down in slot 1")]), "routine", "slot 1"),
        (logs(IML=[entry("PCIe link failure in slot 1")]), "urgent", "slot 1"),
        (logs(IML=[entry(FAN)], Event=[entry(MessageId="iLOEvents.3.1.FanFailed")]), "urgent", FAN),
        (
            logs(
                IML=[entry(FAN, **hpe(Repaired=True))],
                Event=[entry(MessageId="iLOEvents.3.1.DrvArrPhysDrvFailed", MessageArgs=["Bay=2"])],
            ),
            "urgent",
            ": drive array physical drive failed (Bay=2)",
        ),
        (logs(Event=[entry("xyz.openbmc_project.Error.InternalFailure")]), "urgent", ": internal failure"),
        (logs(SEL=[entry(MessageId="0x59a2", SensorType="Fan", EntryCode="Assert")]), "urgent", ": Fan, Assert"),
        (logs(SEL=[entry(MessageId="IDRAC.2.9.PDR1001")]), "urgent", "own console can explain"),
        (logs(SEL=[entry("Uncorrectable ECC @DIMMB1", None)]), "emergency", "DIMMB1"),
        (logs(SEL=[entry("Drive 3 is removed"), entry("Drive 4 is installed", "OK", 0)]), "urgent", "3 is removed"),
        (logs(SEL=[entry("[Fan 1] failure"), entry("[Fan 2] is OK", "OK", 0)]), "urgent", "[Fan 1] failure"),
        (logs(SEL=[fan_event(1, "Assert"), fan_event(2, "Deassert", hours=0)]), "urgent", ": Fan, Assert"),
        (logs(IML=[entry("Drive 2 failed", **hpe(Categories=["Storage", "Maintenance"]))]), "urgent", "2 failed"),
        (logs(IML=[entry("Security chip: system board failure")]), "urgent", "board failure"),
        (logs(IML=[entry("Supply 1 is offline after a firmware update")]), "urgent", "firmware update"),
        (logs(IML=[entry("System was reset: the 12 V rail fell below its threshold")]), "urgent", "threshold"),
        (logs(IML=[entry("Emergency shutdown completed")]), "urgent", "completed"),
        (logs(SEL=[entry(FAN)], Log1=[]) | {f"{LOGS}/SEL Name": "Health and Security Log"}, "urgent", FAN),
        (logs(Sel=[], Lclog=[entry(FAN, Oem={"Dell": {"Category": "System Health"}})]), "urgent", FAN),
        (logs(Sel=[entry(FAN, SensorNumber=3)], FaultList=[entry(FAN, hours=9000)]), "urgent", FAN),
    ],
)
def test_a_fault_on_record_is_one_finding_in_words(tree, level, ending):
    (finding,), _, _ = judged(tree)
    assert (finding.level, finding.title[-len(ending) :]) == (level, ending)


@pytest.mark.parametrize(
    ("tree", "found"),
    [
        (
            logs(SEL=[entry(MessageId="IDRAC.2.9.PDR1016"), entry(None, "Warning", 0, MessageId="IDRAC.2.9.TMP0118")]),
            ["routine", "urgent"],
        ),
        (
            logs(IML=[entry("Memory is too warm", "Warning")], Event=[entry(MessageId="iLO.3.MemoryUncorrectable")]),
            ["emergency", "routine"],
        ),
    ],
)
def test_a_milder_entry_never_stands_for_a_graver_one(tree, found):
    assert sorted(levels(tree).values()) == found


def long_log(name, count, fault_at, *, hours_apart, newest_first, shape):
    """`fault_at` counts from the newest. A page holds 50, unless all are links."""
    path = f"{LOGS}/{name}/Entries"
    entries = [entry("All is well", "OK", age * hours_apart, Id=str(count - age)) for age in range(count)]
    entries[fault_at] |= {"Severity": "Critical", "Message": "CPU1 IERR"}
    entries = entries if newest_first else entries[::-1]
    tree = logs(**{name: []})
    if shape == "links":
        by_path = {f"{path}/{each['Id']}": each for each in entries}
        return tree | by_path | {path: listing(*by_path)}
    query = "?$skip=" if shape == "skips" else "?from="
    for start in range(0, count, 50):
        page = {"Members": entries[start : start + 50], "Members@odata.count": count}
        if start + 50 < count:
            page["Members@odata.nextLink"] = f"{ROOT}{path}{query}{start + 50}"
        tree[f"{path}{query}{start}" if start else path] = page
    if shape == "ignores skip":
        tree |= {f"{path}?$skip={start}": tree[path] for start in range(50, count, 50)}
    return tree


@settings(max_examples=25, derandomize=True)
@given(st.integers(1, 450), st.integers(0, 71), st.booleans(), st.sampled_from(["skips", "links", "ignores skip", ""]))
def test_a_recent_fault_is_seen_however_the_log_is_ordered_and_paged(count, at, newest_first, shape):
    tree = long_log("SEL", count, at % count, hours_apart=10, newest_first=newest_first, shape=shape)
    findings, gaps, reads = judged(tree)
    assert ([finding.key for finding in findings], gaps) == (["board.machine_check:CPU1-IERR"], [])
    most = {"skips": 4, "links": 201}.get(shape, 10)
    assert sum("/Entries" in read.command for read in reads) <= most


@pytest.mark.parametrize("newest_first", [True, False])
def test_a_busy_lifecycle_log_is_read_only_at_its_newer_end(newest_first):
    tree = long_log("LC", 1000, 60, hours_apart=0.01, newest_first=newest_first, shape="skips")
    findings, (gap,), reads = judged(tree)
    assert (len(findings), gap.emergency, "more than 3 pages" in gap.reason) == (1, False, True)
    assert sum("/Entries" in read.command for read in reads) <= 4


def test_a_fault_that_ilo_counts_in_an_old_entry_is_seen():
    tree = long_log("IML", 300, 200, hours_apart=100, newest_first=False, shape="skips")
    for page in tree.values():
        for record in page.get("Members", ()):
            if "Created" in record:
                record |= hpe(Updated=record["Created"] if record["Severity"] == "OK" else NOW.isoformat())
    assert levels(tree) == {"board.machine_check:CPU1-IERR": "emergency"}


def smart_drive(bay):
    return rated(Name="HpeSmartStorageDiskDrive", Location=f"1I:1:{bay}", SerialNumber=f"HP-{bay}", MediaType="SSD")


SMART_STORAGE = {
    f"{SYSTEM} Oem": {"Hpe": {"Links": {"SmartStorage": link(SMART)}}},
    SMART: rated(Name="HpeSmartStorage", Links={"ArrayControllers": link(f"{SMART}/ArrayControllers")}),
    f"{SMART}/ArrayControllers": listing(CARD),
    CARD: rated(
        ControllerBoard=rated(),
        Links={"PhysicalDrives": link(f"{CARD}/DiskDrives"), "LogicalDrives": link(f"{CARD}/LogicalDrives")},
    ),
    f"{CARD}/DiskDrives": listing(BAY_1, BAY_2),
    BAY_1: smart_drive(1),
    BAY_2: smart_drive(2),
    f"{CARD}/LogicalDrives": listing(LOGICAL),
    LOGICAL: rated(Raid="1", Links={"DataDrives": link(f"{LOGICAL}/DataDrives")}),
    f"{LOGICAL}/DataDrives": listing(BAY_1, BAY_2),
}


def bad(*paths, health="Critical"):
    return {f"{path} Status/Health": health for path in paths}


@pytest.mark.parametrize(
    ("changes", "found"),
    [
        ({}, {}),
        (bad(BAY_1, CARD, SMART, LOGICAL, health="Warning") | bad(BAY_1), {"disk.failed:1/SmartStorage/0/1": "urgent"}),
        (bad(BAY_2) | {f"{LOGICAL} Raid": "0"}, {"disk.failed:1/SmartStorage/0/2": "emergency"}),
        (
            bad(BAY_1) | {f"{SYSTEM} Oem": {"Hp": {"links": {"SmartStorage": {"href": ROOT + SMART}}}}},
            {"disk.failed:1/SmartStorage/0/1": "urgent"},
        ),
        (bad(LOGICAL), {"raid.failed:1/SmartStorage/0/1": "emergency"}),
        (bad(CARD), {"raid.controller_fault:1/SmartStorage/0": "urgent"}),
        ({f"{CARD} CacheModuleStatus": {"Health": "Warning"}}, {"raid.controller_fault:1/SmartStorage/0": "routine"}),
        (
            bad(CARD, f"{RAID}/Drives/0"),
            {"raid.controller_fault:1/SmartStorage/0": "urgent", "disk.failed:1/RAID.1/0": "urgent"},
        ),
        (
            bad(f"{RAID}/Volumes/V") | {f"{SYSTEM} Storage": None, "/ Storage": link(f"{SYSTEM}/Storage")},
            {"raid.failed:1/RAID.1/V": "emergency"},
        ),
        (bad(SMART), {"bmc.health:1/SmartStorage/storage": "urgent"}),
        ({f"{BAY_1} SSDEnduranceUtilizationPercentage": 95}, {"disk.worn:1/SmartStorage/0/1": "routine"}),
        ({f"{BAY_1} DiskDriveStatusReasons": ["PredictiveFailure"]}, {"disk.failing:1/SmartStorage/0/1": "urgent"}),
        (bad(BAY_1) | {f"{BAY_1} SerialNumber": "HDD-0"}, {"disk.failed:1/SmartStorage/0/1": "urgent"}),
        (bad(BAY_1, f"{RAID}/Drives/0") | {f"{BAY_1} SerialNumber": "HDD-0"}, {"disk.failed:1/RAID.1/0": "urgent"}),
        (
            {"/Chassis/Old Oem": {"Hpe": {"SmartStorageBattery": [rated("Critical", ProductName="Pack")]}}},
            {"raid.card_battery:Old/Pack": "routine"},
        ),
        (
            {f"{RAID} Oem": {"Dell": {"DellControllerBattery": {"Name": "Pack", "PrimaryStatus": "Error"}}}},
            {"raid.card_battery:1/RAID.1/Pack": "routine"},
        ),
        (
            {
                "/Chassis/Old Links": {"Drives": [link("/Chassis/Old/Drives/7"), link(f"{RAID}/Drives/0")]},
                "/Chassis/Old/Drives/7": rated("Critical", Name="NVMe 7"),
            },
            {"disk.failed:Old/7": "emergency"},
        ),
        (
            {f"{SYSTEM}/SimpleStorage/1 Devices/0": rated("Critical", Name="Disk 0")},
            {"disk.failed:1/1/Disk-0": "emergency"},
        ),
    ],
)
def test_storage_in_every_place(changes, found):
    assert levels(SMART_STORAGE, changes) == found


def test_a_smart_array_drive_is_named_by_its_bay():
    (finding,), _, _ = judged(SMART_STORAGE, bad(BAY_2))
    assert finding.title == "Drive at 1I:1:2 (serial HP-2) is failing"


def aggregate(**areas):
    return {f"{SYSTEM} Oem": {"Hpe": {"AggregateHealthStatus": areas}}}


def dell(**rollups):
    return {f"{SYSTEM} Oem": {"Dell": {"DellSystem": rollups}}}


def service(*messages):
    conditions = {"HealthRollup": "Critical", "Conditions": list(map(entry, messages))}
    return {"/ ServiceConditions": link("/ServiceConditions"), "/ServiceConditions": conditions}


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        (aggregate(BiosOrHardwareHealth=rated("Critical")), ["bios or hardware health of web1 as Critical"]),
        (aggregate(AggregateServerHealth="Warning"), ["health of web1 as Warning"]),
        (aggregate(Network=rated("Warning"), FanRedundancy="Redundant"), []),
        (dell(PSRollupStatus="Error"), ["power supplies of web1 as Error"]),
        (dell(PSRollupStatus="Error") | bad(SYSTEM), ["it points at the power supplies"]),
        (dell(SELRollupStatus="Error", CMCRollupStatus=None), []),
        (bad(THERMAL), ["subsystem Thermal as Critical"]),
        (bad("/Chassis/Old") | {"/Chassis/Old PhysicalSecurity": {"IntrusionSensor": "HardwareIntrusion"}}, ["cover"]),
        (
            bad(SYSTEM, INLET, health="Warning") | {f"{SYSTEM} Status/Conditions": [entry("A regulator is unfit")]},
            ["Inlet", "A regulator is unfit"],
        ),
        (service("GPU 1 fell off the bus"), ["GPU 1 fell off the bus"]),
        (service("The firmware update found no device"), []),
    ],
)
def test_a_roll_up_with_no_part_to_blame_says_what_is_known(changes, said):
    findings, _, _ = judged(changes)
    assert [words in finding.title for words, finding in zip(said, findings, strict=True)] == [True] * len(said)
