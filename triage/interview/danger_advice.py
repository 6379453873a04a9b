"""The dangers that Triage screens for: what to do about each, what to avoid, and how to ask about it."""

from dataclasses import dataclass

from triage.core.models import Impact


@dataclass(frozen=True)
class Danger:
    code: str
    title: str
    impact: Impact
    advice: str
    avoid: str
    question: str


_CUT_POWER = "Cut the power at the wall or the breaker, and switch off any UPS that feeds it, if you can do so safely."
_STAY_OFF = "Do not switch it on or charge it again until a technician has inspected it."

DANGERS: dict[str, Danger] = {
    danger.code: danger
    for danger in (
        Danger(
            "smoke",
            "Smoke from the machine",
            Impact.PHYSICAL_DANGER,
            f"{_CUT_POWER} Move everyone away. If the smoke goes on, or comes from a battery, leave, raise the alarm "
            "and call the emergency services.",
            f"Do not breathe the smoke, open the case or use water. {_STAY_OFF}",
            "Is real smoke, haze or vapour coming from this machine or near it, or has any since its last repair?",
        ),
        Danger(
            "fire",
            "The machine is on fire, or has been",
            Impact.PHYSICAL_DANGER,
            "Get everyone out, close the door, raise the alarm and call the emergency services. Cut the power only "
            "if the switch is on your way and well clear of the fire.",
            f"Do not use water on live equipment, carry the machine, or go back for it or its data. {_STAY_OFF}",
            "Is this machine or anything near it really on fire, or has it burned since it was last repaired?",
        ),
        Danger(
            "burning_smell",
            "The machine smells burnt, or shows heat damage",
            Impact.PHYSICAL_DANGER,
            f"{_CUT_POWER} Air the room and watch from a distance. If smoke or flame appears, leave and call the "
            "emergency services.",
            f"Do not sniff at it, touch hot parts or open the power supply. {_STAY_OFF}",
            "Does this machine smell burnt or chemical, or is any part scorched, melted, glowing or too hot to touch?",
        ),
        Danger(
            "sparks",
            "Sparks from the machine or its supply",
            Impact.PHYSICAL_DANGER,
            "Stand clear and cut the power at the breaker, and switch off any UPS if you can reach it safely. Have an "
            "electrician check the outlet and the cable. If anything catches, leave and call the emergency services.",
            f"Do not touch the case, the plug or the cable while they are live, and do not use water. {_STAY_OFF}",
            "Has this machine, its cable or its plug sparked, flashed, crackled or gone bang, or is a live wire bare?",
        ),
        Danger(
            "shock",
            "The machine gave an electric shock",
            Impact.PHYSICAL_DANGER,
            "Keep everyone away and cut the power at the breaker; a UPS keeps it live until that is off too. Anyone "
            "who had a shock needs medical advice: call the emergency services for burns, chest pain, trouble "
            "breathing or fainting. Have an electrician check the machine and the outlet.",
            f"Do not touch the machine, or a person who is still in contact with it, until the power is off. "
            f"{_STAY_OFF}",
            "Has this machine given anyone an electric shock or a tingle, other than a single snap of static?",
        ),
        Danger(
            "swollen_battery",
            "The battery is swollen",
            Impact.PHYSICAL_DANGER,
            "Switch the machine off and unplug the charger. Leave it on a hard surface, away from anything that "
            "burns, and have a repairer replace the battery. If it hisses, smokes or grows hot, leave and call the "
            "emergency services.",
            "Do not charge, use, press, pierce or prise out the battery, and do not put it in household waste.",
            "Is this machine's battery swollen, leaking or hissing, or is its case being pushed out of shape?",
        ),
        Danger(
            "liquid",
            "Liquid in the machine",
            Impact.PHYSICAL_DANGER,
            "With dry hands and from a dry place, cut the power at the wall, or at the breaker if the plug or the "
            "floor is wet, and switch off any UPS. Then hold a laptop's power button until it is off. Have a "
            "technician clean and dry it.",
            f"Do not touch wet equipment that is plugged in, or dry it with heat or rice. {_STAY_OFF}",
            "Is there liquid in, on or around this machine, or has any got into it since it was last repaired?",
        ),
        Danger(
            "drive_noise",
            "A drive is clicking or grinding",
            Impact.DATA_AT_RISK,
            "Stop using the drive and check your backups. If it holds the only copy of anything that matters, switch "
            "the machine off and take the drive to a data recovery service. Otherwise replace it and restore.",
            "Do not run fsck, a self-test or a rebuild onto it, switch it off and on again, or open, knock or "
            "freeze it.",
            "Can you hear a hard drive in this machine making a clicking, grinding, rattling or scraping noise?",
        ),
    )
}
