"""The BMC's sensors, from `ipmitool sdr`, `sdr elist` or `sensor`."""

import re

from triage.checks.engine import Output, Reading, lines_of, read
from triage.checks.facts.drivers import loaded_drivers
from triage.core.models import Evidence
from triage.core.regex import Regex
from triage.core.values import value_class

# Fine, no reading; and past the lower or upper non-critical, critical or non-recoverable limit.
STATUS = r"ok|ns|[lu]?(?:nc|cr|nr)"
_NO_VERDICT = Regex(r"na|0x[0-9a-f]{4}")  # `sensor` prints a discrete sensor's raw bits
_SDR_COLUMNS, _ELIST_COLUMNS, _SENSOR_COLUMNS = 3, 5, 10
_MAIL_WIDTH = 72


@value_class
class BmcSensor:
    name: str
    status: str
    reading: str
    evidence: tuple[Evidence, ...]


def bmc_sensors() -> Reading[list[BmcSensor]]:
    if "ipmi0" not in (yield from loaded_drivers()):
        return []
    output = yield from read("ipmitool sdr elist", about="fans and power supplies")
    sensors = parse_ipmi(output)
    if not sensors or not output.ok:
        output.mark_unanswered()
    return sensors


def parse_ipmi(output: Output) -> list[BmcSensor]:
    sensors = []
    for row in _rows(output):
        name, *cells = (cell.strip() for cell in row.split("|"))
        columns = 1 + len(cells)
        status = next((cell for cell in cells if re.fullmatch(STATUS, cell)), "")
        is_elist = re.fullmatch(r"\w\wh", cells[0]) is not None
        if status:
            reading = cells[-1] if is_elist else " ".join(cells[: cells.index(status)])
            sensors.append(BmcSensor(name, status, reading, output.quote(row)))
        is_whole = columns in ((_ELIST_COLUMNS,) if is_elist else (_SDR_COLUMNS, _SENSOR_COLUMNS))
        gives_no_verdict = columns == _SENSOR_COLUMNS and _NO_VERDICT.fullmatch(cells[2])
        if not is_whole or not (status or gives_no_verdict):
            output.mark_unparsed(row)
    return sensors


def _rows(output: Output) -> list[str]:
    """With the ends that a mail program has wrapped put back, so that they can be judged."""
    rows: list[str] = []
    previous = ""
    for line in map(str.strip, lines_of(output.seen)):
        if "|" in line:
            rows.append(line)
        elif line and "|" in previous and len(f"{previous} {line.split()[0]}") > _MAIL_WIDTH:
            output.mark_unparsed(line)
            rows[-1] += f" {line}"
        previous = line
    return rows
