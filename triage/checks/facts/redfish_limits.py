"""A sensor's reading against its limits, without the figures that BMCs write where they have none."""

from triage.checks.facts.redfish import Health, Resource

# Each limit's older and newer name, and what it means to be past it.
_LIMITS = (
    ("NonCritical", "Caution", Health.WARNING),
    ("Critical", "Critical", Health.CRITICAL),
    ("Fatal", "Fatal", Health.FATAL),
)
_REGISTER_ENDS = {2**15 - 1, -(2**15), 2**16 - 1, 2**31 - 1, -(2**31), 2**32 - 1}
_OFTEN_UNSET = {127, 128, 255, 999, 9999, 65.535, 655.35, 6553.5}  # with either sign; each could also be meant
_COLDEST, _HOTTEST = -127, 250  # °C; a margin to a limit is negative


def kind_of(sensor: Resource) -> str:
    said = {sensor.text("ReadingType"), sensor.text("ReadingUnits")}
    if said & {"Temperature", "Cel"} or "ReadingCelsius" in sensor.data:
        return "temperature"
    if said & {"Rotational", "RPM", "{rev}/min"} or sensor.text("PhysicalContext") == "Fan":
        return "fan"
    return "other"


def measured(sensor: Resource) -> float | None:
    """Its reading, unless that stands for none."""
    reading = sensor.reading
    if reading is None or _is_no_figure(reading, sensor):
        return None
    is_empty_socket = kind_of(sensor) == "temperature" and reading in (0, 127, 128) and sensor.health is Health.OK
    return None if is_empty_socket else reading


def limits_passed(sensor: Resource, sides: list[str]) -> dict[str, Health]:
    """By their properties' names."""
    reading = measured(sensor)
    only_grows = sensor.text("ReadingType").startswith("Energy") or sensor.text("ReadingUnits") in ("J", "kW.h", "W.h")
    if reading is None or only_grows or sensor.text("Status/State") not in ("", "Enabled"):
        return {}
    upper, lower = _limits(sensor, "Upper"), _limits(sensor, "Lower")
    passed: dict[str, Health] = {}
    if "Upper" in sides:
        passed |= {name: health for name, (limit, health) in upper.items() if 0 < limit <= reading}
    if "Lower" in sides:
        for name, (limit, health) in lower.items():
            if reading < limit and not any(top <= limit and _outweighs(top, limit) for top, _ in upper.values()):
                passed[name] = health
    return passed


def _limits(sensor: Resource, side: str) -> dict[str, tuple[float, Health]]:
    """Those that are set. A graver limit that would be passed before a milder one is a placeholder."""
    limits: dict[str, tuple[float, Health]] = {}
    outward = 1 if side == "Upper" else -1
    for older, newer, health in _LIMITS:
        if sensor.text(f"Thresholds/{side}{newer}/Activation") == "Disabled":
            continue
        for name in (f"{side}Threshold{older}", f"Thresholds/{side}{newer}/Reading"):
            limit = sensor.number(name)
            if not limit or limit == -1 or _is_no_figure(limit, sensor) or (limit == 255 and side == "Lower"):
                continue
            if not any((limit - milder) * outward < 0 and _outweighs(milder, limit) for milder, _ in limits.values()):
                limits[name] = limit, health
    return limits


def _outweighs(limit: float, other: float) -> bool:
    """Of two that contradict each other. A likely placeholder must not switch off a real limit."""
    return abs(limit) not in _OFTEN_UNSET or abs(other) in _OFTEN_UNSET


def _is_no_figure(figure: float, sensor: Resource) -> bool:
    return figure in _REGISTER_ENDS or (kind_of(sensor) == "temperature" and not _COLDEST < figure < _HOTTEST)
