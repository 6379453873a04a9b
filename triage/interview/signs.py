"""Findings from what a person sees and hears. A fact that is absent or unknown counts for nothing."""

from collections.abc import Mapping

from triage.core.models import Category, Evidence, Finding, Impact
from triage.core.testimony import Testimony
from triage.interview.topics import UNKNOWN

# The fact of which each finding tells, and the values with which nothing is wrong.
TOPIC_OF = {
    "report.no_power": "power",
    "report.power_cycles": "power",
    "report.no_display": "display",
    "report.boot_error": "display",
    "report.panic": "display",
    "report.beep_code": "beeps",
    "report.fault_light": "lights",
}
WELL = {"power": ("on",), "display": ("normal",), "beeps": ("none", "1"), "lights": ("normal", "none")}
_UNPLUG = "Do not open the case while it is plugged in, and never open the power supply."


def standing_facts(told: Testimony) -> dict[str, tuple[str, Evidence]]:
    """The most exact value of each topic, but for those that are unknown or contradicted."""
    standing = {}
    for topic, facts in told.facts.items():
        known = [fact for fact in reversed(facts) if fact.value != UNKNOWN]
        if known and topic not in told.contradictions:
            fact = min(known, key=lambda fact: fact.value in ("on", "some"))
            standing[topic] = fact.value, fact.evidence
    return standing


def findings_from(facts: Mapping[str, tuple[str, Evidence]]) -> list[Finding]:
    power, lights, beeps, display = (
        facts[topic][0] if topic in facts else UNKNOWN for topic in ("power", "lights", "beeps", "display")
    )
    findings: list[Finding] = []

    def add(
        key: str,
        topics: tuple[str, ...],
        title: str,
        explanation: str,
        advice: str,
        avoid: str = _UNPLUG,
        category: Category = Category.HARDWARE,
        impact: Impact = Impact.SERVICE_DOWN,
    ) -> None:
        evidence = tuple(dict.fromkeys(facts[topic][1] for topic in topics))
        findings.append(
            Finding(
                key=key,
                title=title,
                explanation=explanation,
                category=category,
                impact=impact,
                evidence=evidence,
                advice=advice,
                avoid=avoid,
            )
        )

    if power == "none":
        add(
            "report.no_power",
            ("power",),
            "The machine does not power on",
            "The fault lies in the outlet, the cable, the power supply or the board, before any software runs.",
            "Try the outlet with a lamp. Check the cable at both ends, the supply's own switch, and any UPS or power "
            "strip. Try a matching cable or charger that is known to work. If it stays dead, call a technician.",
        )
    if power == "cycles":
        add(
            "report.power_cycles",
            ("power",),
            "The machine starts, then goes off",
            "A weak supply, a short, overheating or badly seated memory can each make it cut out.",
            "Unplug all accessories, clear the vents, let it cool and try once more. If it cuts out, call a "
            "technician.",
            f"Do not keep switching it on. {_UNPLUG}",
        )
    signs_of_life = {"power": power == "on", "beeps": beeps not in ("none", UNKNOWN), "lights": lights == "normal"}
    alive = next((topic for topic, shows in signs_of_life.items() if shows), None)
    if alive and power in ("on", UNKNOWN) and display == "none":
        add(
            "report.no_display",
            (alive, "display"),
            "The machine has power but shows nothing",
            "Either the picture does not reach the screen, or the machine stops in its power-on self-test.",
            "Check the screen's power, input and cable, and try another screen or port. If it stays blank, have a "
            "technician check the memory and the graphics card.",
        )
    if beeps == "some" or (beeps.isdecimal() and beeps not in ("0", "1")):
        add(
            "report.beep_code",
            ("beeps",),
            "The machine beeps" + ("" if beeps == "some" else f" {beeps} times"),
            "Beyond one short beep at the start, beeps are usually a fault code, whose meaning depends on the maker.",
            "Note the pattern of long and short beeps, and look it up in the manual for this model or give it to the "
            "maker's support.",
            impact=Impact.DEGRADED if display == "normal" else Impact.SERVICE_DOWN,
        )
    if lights in ("amber", "red"):
        add(
            "report.fault_light",
            ("lights",),
            f"A light on the machine is {lights}",
            "This colour often marks a hardware fault, though some models use it for standby or charging.",
            "Note the symbol beside the light and how it blinks, and look them up in the manual for this model. On a "
            "server, read the management controller's event log.",
            "Do not pull a drive or a power supply until you know which one has failed.",
            impact=Impact.DEGRADED if display == "normal" else Impact.FAILURE_IMMINENT,
        )
    if display in ("error", "panic"):
        panic = display == "panic"
        add(
            "report.panic" if panic else "report.boot_error",
            ("display",),
            "The screen shows a crash" if panic else "The screen shows an error while starting",
            "The machine runs, but its system does not. The cause may be software, or a failing drive or memory.",
            "Photograph the message. Remove any USB stick or disc, and try an older kernel from the boot menu. If that "
            "fails, start a live USB, mount the system and run `triage run --local --root DIR`.",
            "Do not reinstall, format or repair the filesystem before the data is copied.",
            Category.NEEDS_HUMAN,
        )
    return findings
