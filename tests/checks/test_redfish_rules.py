"""The Redfish rules, swept over a BMC on loopback whose resources each test changes."""

import json
import time
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.bmc import HEALTHY, ROOT, Bmc
from triage.checks.base import Case
from triage.checks.engine.sweep import sweep
from triage.checks.engine.thresholds import Thresholds
from triage.checks.redfish import machine, tree
from triage.checks.registry import checks_for
from triage.core.events import Connected, Read, SessionCreated
from triage.core.evidence import Quotable
from triage.core.gate.redfish import RedfishGate
from triage.core.journal.store import Journal
from triage.core.models import Capability, Identity, RedfishTarget
from triage.core.reader import Reader
from triage.core.redaction import Redactor
from triage.core.session import Session
from triage.transports.redfish import MAX_BODY_BYTES, RedfishTransport

SYSTEM, THERMAL, POWER, NEW = "/Systems/1", "/Chassis/Old/Thermal", "/Chassis/Old/Power", "/Chassis/New"
RAID, MEMORY, LOG = f"{SYSTEM}/Storage/RAID.1", f"{SYSTEM}/Memory", f"{SYSTEM}/LogServices/SEL/Entries"
DISK, SSD, VOLUME = f"{RAID}/Drives/0", f"{RAID}/Drives/Bay%232", f"{RAID}/Volumes/V"
SUPPLY, INLET, METRICS = f"{NEW}/PowerSubsystem/PowerSupplies/1", f"{NEW}/Sensors/Inlet", f"{MEMORY}/A1/Metrics"
OFF, RESET = {f"{SYSTEM} PowerState": "Off"}, "/Actions/ComputerSystem.Reset"
ECC = "Uncorrectable ECC error on DIMM B7"


def bad(place, health="Critical"):
    return {f"{place}{'/' if ' ' in place else ' '}Status/Health": health}


def entry(message, severity="Critical", at="06-15T11", **more):
    return {"Severity": severity, "Created": f"2021-{at}:00:00Z", "Message": message, **more}


def logged(*entries):
    return {f"{LOG} Members": list(entries)}


def page(*paths, then=""):
    return {"Members": [{"@odata.id": ROOT + it} for it in paths], "Members@odata.nextLink": then or None}


@pytest.fixture
def bmc():
    with Bmc() as server:
        yield server


@pytest.fixture
def swept(bmc, home):
    def sweeping(changes, timeout=20):
        bmc.change(changes)
        target = RedfishTarget(url=bmc.url)
        transport = RedfishTransport(target, str, timeout)
        fields = {"authorization": "test", "operator": "test", "dry_run": False, "brain": "rules"}
        created = SessionCreated(target=target, capability=Capability.EXECUTE_RO, **fields)
        session = Session.create(Journal(home), created)
        session.record(Connected(identity=transport.connect()))
        return sweep(
            Reader(session, transport, RedfishGate(), Redactor(), timeout), checks_for("redfish"), Thresholds()
        )

    return sweeping


def gaps(assessed):
    return {it.check: it for it in assessed.gaps.get("bmc", ())}


SICK = [
    ({f"{THERMAL} Temperatures/0/ReadingCelsius": 83}, "board.hot:Old/CPU-Temp", "routine", "83 °C"),
    ({f"{THERMAL} Temperatures/0/ReadingCelsius": 93.5}, "board.hot:Old/CPU-Temp", "urgent", "93.5 °C"),
    ({f"{THERMAL} Temperatures/0/ReadingCelsius": 101}, "board.hot:Old/CPU-Temp", "emergency", "CPU Temp"),
    ({f"{INLET} Reading": 36}, "board.hot:New/Inlet", "routine", "Inlet"),
    ({f"{INLET} Reading": 51}, "board.hot:New/Inlet", "emergency", "Inlet"),
    ({f"{THERMAL} Fans/0/Reading": 0} | bad(f"{THERMAL} Redundancy/0"), "board.fan:Old/Fan-1", "urgent", "Fan 1"),
    (bad(f"{NEW}/ThermalSubsystem/Fans/1"), "board.fan:New/Fan-Bay-1", "urgent", "Fan Bay 1"),
    (bad(f"{POWER} PowerSupplies/0") | bad("/Chassis/Old"), "board.power:Old/PSU-1", "urgent", "serial PSU-1"),
    ({f"{SUPPLY} LineInputStatus": "LossOfInput"}, "board.power:New/Supply-Bay-1", "urgent", "lost its feed"),
    (bad(f"{POWER} Redundancy/0", "Warning"), "board.redundancy:Old/supplies", "urgent", "supplies"),
    (bad(f"{NEW}/ThermalSubsystem FanRedundancy/0"), "board.redundancy:New/fans", "urgent", "fans"),
    ({f"{POWER} Voltages/0/ReadingVolts": 10.2}, "board.sensor:Old/12V", "urgent", "10.2"),
    (bad(f"{SYSTEM}/Processors/CPU1"), "board.processor:1/CPU1", "urgent", "CPU 1"),
    (bad(SSD), "disk.failed:1/RAID.1/Bay-232", "emergency", "SSD-2"),
    (bad(DISK) | bad(VOLUME, "Warning") | bad(RAID), "disk.failed:1/RAID.1/0", "urgent", "HDD-0"),
    (bad(DISK) | {f"{VOLUME} RAIDType": "RAID0"}, "disk.failed:1/RAID.1/0", "emergency", "HDD-0"),
    (bad(f"{SYSTEM}/SimpleStorage/1 Devices/0"), "disk.failed:1/1/Bay-1", "emergency", "Bay 1"),
    ({f"{DISK} FailurePredicted": True}, "disk.failing:1/RAID.1/0", "urgent", "HDD-0"),
    ({f"{SSD} PredictedMediaLifeLeftPercent": 4}, "disk.worn:1/RAID.1/Bay-232", "routine", "4%"),
    (bad(DISK, "Warning"), "disk.warning:1/RAID.1/0", "routine", "HDD-0"),
    (bad(VOLUME), "raid.failed:1/RAID.1/V", "emergency", "Mirror"),
    (bad(VOLUME, "Warning"), "raid.degraded:1/RAID.1/V", "urgent", "Mirror"),
    ({f"{VOLUME} Operations": [{"OperationName": "Rebuilding"}]}, "raid.degraded:1/RAID.1/V", "urgent", "rebuilding"),
    (bad(f"{RAID} StorageControllers/0"), "raid.controller_fault:1/RAID.1/Card", "urgent", "Card"),
    (bad(f"{MEMORY}/A1") | bad(f"{SYSTEM} MemorySummary"), "memory.failed:1/A1", "emergency", "MEM-1"),
    (bad(f"{MEMORY}/A1", "Warning"), "memory.warning:1/A1", "routine", "DIMM A1"),
    ({f"{METRICS} HealthData/AlarmTrips/UncorrectableECCError": True}, "memory.uncorrected:1/A1", "emergency", "A1"),
    ({f"{METRICS} CurrentPeriod/CorrectableECCErrorCount": 40}, "memory.corrected:1/A1", "routine", "A1"),
    ({f"{SYSTEM} Status/HealthRollup": "Critical"}, "bmc.health:1/system", "urgent", "web1"),
    (bad(f"{SYSTEM} MemorySummary", "Warning"), "bmc.health:1/memory", "routine", "memory"),
    (logged(entry("Bus fatal"), entry("Bus fatal", at="06-15T10")), "bmc.event:Bus-fatal", "urgent", "Bus fatal"),
    (logged(entry("Bus fatal", at="06-12T11")), "bmc.event:Bus-fatal", "routine", "Bus fatal"),
    (logged(entry(ECC, at="06-01T11")), f"memory.uncorrected:{tree.slug(ECC)}", "emergency", "B7"),
    (logged(entry("CPU1 IERR")), "board.machine_check:CPU1-IERR", "emergency", "IERR"),
    (logged(entry("Thermal Trip")), "board.danger:Thermal-Trip", "emergency", "Thermal Trip"),
    (logged(entry("Fan 1 stopped")) | bad(f"{THERMAL} Fans/0"), "board.fan:Old/Fan-1", "urgent", "Fan 1"),
    (logged(entry("Fan ok", "OK", "06-15T09", SensorNumber=4), entry("Low", SensorNumber=4)),
     "bmc.event:Low-4", "urgent", "Low"),
    (OFF | {f"{THERMAL} Fans/0/Reading": 0, f"{POWER} Voltages/0/ReadingVolts": 0}, "power.off:1", "urgent", "web1"),
]  # fmt: skip


@pytest.mark.parametrize(("changes", "key", "level", "named"), SICK, ids=[f"{it[1]}-{it[2]}" for it in SICK])
def test_a_fault_is_one_finding_that_names_the_part(swept, changes, key, level, named):
    assessed = swept(changes)
    assert [(it.key, it.level) for it in assessed.findings] == [(key, level)]
    assert named in assessed.findings[0].title
    assert gaps(assessed) == {}


@pytest.mark.parametrize(
    "changes",
    [
        {},
        logged(entry("Bus fatal", at="05-30T11"), entry(ECC, at="01-01T11")),
        logged(entry(ECC, Resolved=True), entry("Log area reset/cleared", "OK")),
        logged(entry("Low", at="06-15T10", SensorNumber=4), entry("Low", SensorNumber=4, EntryCode="Deassert")),
        logged(entry("AC lost - Asserted", at="06-15T10"), entry("AC lost - Deasserted")),
        logged(entry("Login failed for admin", "Warning")),
        {f"{VOLUME} Operations": [{"OperationName": "Initialize"}], f"{DISK} Status/State": "StandbySpare"},
        {DISK: {"Token": 12345678, "Name": "Disk 0", "Status": {"Health": "OK"}, "EncryptionKey": 1234}},
        {"/Managers/BMC": b'\xef\xbb\xbf{\r\n"Name": "BMC"\r\n}\r\n'},
    ],
)
def test_absent_slots_and_old_or_withdrawn_entries_are_no_fault(swept, changes):
    assessed = swept(changes)
    assert (assessed.findings, gaps(assessed)) == ((), {})
    shown = {"Power": "On", "Drives": "4 drives, 1 volume", "Memory": "32 GiB in 1 module", "Fans": "2 fans"}
    assert shown.items() <= assessed.overview.items()


@pytest.mark.parametrize(
    ("changes", "what", "emergency"),
    [
        ({f"{SYSTEM} Storage": None, f"{SYSTEM} SimpleStorage": None}, "drives", True),
        ({f"{SSD} Status": {"State": "Enabled", "Health": None}}, "drives", True),
        ({MEMORY: None}, "memory", True),
        ({f"{MEMORY} Members@odata.count": 16}, "memory", True),
        ({f"{SYSTEM} LogServices": None}, "event log", False),
        (logged({"Severity": "Critical", "Message": "Undated"}), "event log", False),
        ({THERMAL: None}, "temperatures and fans", False),
        ({POWER: {}, SUPPLY: {}}, "power supplies", False),
    ],
)
def test_what_is_not_exposed_is_unchecked(swept, changes, what, emergency):
    assessed = swept(changes)
    assert (assessed.findings, {k: it.emergency for k, it in gaps(assessed).items()}) == ((), {what: emergency})


@pytest.mark.parametrize(
    ("changes", "offered"),
    [
        (bad(f"{POWER} PowerSupplies/0"), True),
        (bad(f"{POWER} PowerSupplies/0") | bad(SUPPLY), False),
        (logged(entry("Thermal Trip")), False),
        (bad(f"{THERMAL} Fans/0"), False),
        (bad(VOLUME), False),
        ({f"{SYSTEM} Actions/#ComputerSystem.Reset/ResetType@Redfish.AllowableValues": ["ForceRestart"]}, False),
        ({f"{SYSTEM} Actions/#ComputerSystem.Reset/target": f"{ROOT}/Systems/2{RESET}"}, False),
    ],
)
def test_power_on_is_the_only_fix_and_is_withheld_after_a_grave_fault(swept, changes, offered):
    findings = swept(OFF | changes).findings
    assert "power.off:1" in [it.key for it in findings]
    steps = [step.command for it in findings if it.fix for step in it.fix.steps]
    assert steps == [f'POST {ROOT}{SYSTEM}{RESET} {{"ResetType": "On"}}'] * offered


@pytest.mark.parametrize("link", ["{path}?$skip=1", "{url}{path}?$skip=1", "{path}?$skiptoken=c2Vjb25k"])
def test_a_fault_on_a_later_page_is_found(swept, bmc, link):
    first = page(f"{MEMORY}/A2", then=link.format(url=bmc.url, path=ROOT + MEMORY))
    assessed = swept(bad(f"{MEMORY}/A1") | {MEMORY: first, f"{MEMORY}?$skip=1": page(f"{MEMORY}/A1")})
    assert (assessed.fired, gaps(assessed)) == (("memory.failed:1/A1",), {})


def test_a_link_with_a_serial_in_it_is_followed(swept):
    module = "/Systems/437XR1138R2/Memory/DIMM1"
    assessed = swept({MEMORY: page(module), module: {"Name": "DIMM 1", "Status": {"Health": "Critical"}}})
    assert assessed.fired == ("memory.failed:437XR1138R2/DIMM1",)


def test_a_chassis_that_is_on_is_judged_though_a_system_is_off(swept):
    assessed = swept(OFF | {"/Chassis/Old PowerState": "On", f"{THERMAL} Fans/0/Reading": 0})
    assert assessed.fired == ("board.fan:Old/Fan-1", "power.off:1")


@pytest.mark.slow
def test_pages_in_a_circle_or_without_end_and_endless_members_stop(swept, bmc):
    endless = {f"{LOG}?p={n}": {**page(then=f"{ROOT}{LOG}?p={n + 1}"), "Members": [n]} for n in range(200)}
    drives = [{"@odata.id": f"{ROOT}{DISK}?n={n}"} for n in range(tree.MAX_READS + 1)]
    circle = page(f"{MEMORY}/A1", then=ROOT + MEMORY)
    found = gaps(swept({MEMORY: circle, LOG: page(then=f"{ROOT}{LOG}?p=0"), f"{RAID} Drives": drives} | endless))
    assert "circle" in found["memory"].reason
    assert "100 pages" in found["event log"].reason
    assert "1,000 reads" in found["drives"].reason
    assert sum(LOG in it[1] for it in bmc.requests) == tree.MAX_PAGES


def test_foreign_links_and_redirects_are_not_followed(swept, bmc):
    with Bmc() as other:
        there = other.url + ROOT
        changes = {
            f"{RAID} Drives/0/@odata.id": there + DISK,
            f"{MEMORY} Members@odata.nextLink": f"{there.removeprefix('http:')}{MEMORY}?$skip=2",
            THERMAL: lambda it: it.send(307, Location=there + THERMAL),
        }
        found = gaps(swept(changes))
    assert other.requests == []
    assert ROOT + DISK not in [it[1] for it in bmc.requests]
    assert all("another host" in found[it].reason and found[it].emergency for it in ("drives", "memory"))
    assert "HTTP 307" in found["temperatures and fans"].reason


def _drip(handler):
    handler.send(200, **{"Content-Length": 10_000})
    while not handler.server.closing.wait(0.05):
        handler.wfile.write(b" ")


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (lambda it: it.server.closing.wait(), "timed out"),
        (_drip, "timed out"),
        (lambda it: None, "no answer"),
        (lambda it: it.send(200, b" " * (MAX_BODY_BYTES + 9)), "over 8 MiB"),
        (lambda it: it.send(200, b"[" * 400 + b"0," * 50_000 + b"0" + b"]" * 400), "over 8 MiB"),
        (lambda it: it.send(200, b"[" * 100_000), "JSON"),
        (lambda it: it.send(200, b"<html>\xff Sign in</html>"), "JSON"),
    ],
)
def test_a_hung_huge_or_garbled_answer_costs_only_its_own_topic(swept, answer, reason):
    started = time.monotonic()
    assessed = swept(bad(VOLUME) | {MEMORY: answer}, timeout=1)
    assert (assessed.fired, list(gaps(assessed))) == (("raid.failed:1/RAID.1/V",), ["memory"])
    assert reason in gaps(assessed)["memory"].reason
    assert time.monotonic() - started < 15


def test_a_bmc_that_has_hung_is_not_asked_for_every_part(swept, bmc):
    slots = [f"{MEMORY}/H{n}" for n in range(30)]
    assessed = swept({MEMORY: page(*slots)} | dict.fromkeys(slots, lambda it: it.server.closing.wait()), timeout=0.5)
    assert "timed out" in gaps(assessed)["memory"].reason
    assert sum("/Memory/H" in it[1] for it in bmc.requests) == 3


def _places(value, way=()):
    inner = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return [place for key, it in inner for place in [(*way, key), *_places(it, (*way, key))]]


WORDS = st.sampled_from(["Critical", "Warning", "Off", "Absent", "http://[", f"{ROOT}/Systems", "0001-01-01T00:00+23"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8) | WORDS,
    lambda it: st.lists(it, max_size=2) | st.dictionaries(st.sampled_from(["@odata.id", "Health", "Name"]), it),
    max_leaves=3,
)
BASE = json.loads(HEALTHY) | {LOG: {"Members": [entry("Fan 1 low", SensorNumber=4)]}}


@given(st.lists(st.tuples(st.sampled_from(_places(BASE)), VALUES), max_size=8))
def test_no_shape_crashes_the_rules_and_every_finding_is_proven(changes):
    resources, reads = json.loads(json.dumps(BASE)), []
    for (*way, last), value in changes:
        with suppress(LookupError, TypeError):
            holder = resources
            for step in way:
                holder = holder[step]
            holder[last] = value
    case = Case(Identity(host_key="", hostname="bmc", user="", root=True))
    reading, answers = machine.examine(case), None
    with suppress(StopIteration):
        while True:
            commands, answers = [it.command for it in reading.send(answers)], []
            for it in commands:
                text = json.dumps(resources.get(it.removeprefix(f"GET {ROOT}")), indent=1, ensure_ascii=False)
                answers.append(Read(command=it, ran=it, stdout=text, exit_code=0))
            reads += answers
    assert all(Quotable(dict(enumerate(reads))).substantiated(it).evidence for it in case.findings)
