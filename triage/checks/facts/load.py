"""How busy the processors and the disks are, from /proc/loadavg, /proc/pressure, uptime, top, vmstat and sysstat."""

import re

from triage.checks.engine import Output
from triage.checks.facts.amounts import amount_in
from triage.core.models import Evidence
from triage.core.regex import Regex
from triage.core.values import value_class

LOAD_MARK = r"[Ll]oad averages?: |^(?:/proc/loadavg:)?(?=\d++\.\d\d \S++ \S++ \d++/)"
STALL_MARK = r"(?:some|full) avg10="
VMSTAT_HEADER = r"^ *+r ++b ++swpd"
IOSTAT_HEADER = r"^ *+Device.*await|^ *+Device:? ++tps "
CPU_TIMES_HEADER = r"%use?r(?>(?: ++%\w++){1,12})(?<=%idle)"
_NUMBER = r"\d{1,18}(?:[.,]\d++)?"
_LOAD = Regex(rf"(?:{LOAD_MARK})({_NUMBER}),? {_NUMBER},? (\d{{1,18}}[.,]\d\d)")
_STALL = Regex(r"(\S*?)(some|full) avg10=\S+ avg60=(\d+\.\d+).*")
_NOTABLE_PERCENT = 10  # a smaller stall is harmless, whichever resource it is about
_VMSTAT_NAMES = {"%iowait": "wa", "%steal": "st", "%idle": "id"}
_ONE_PROCESSOR = Regex(r"\S{1,8}:\S*+(?: [AP]M)? ++\d++ ")
_IOSTAT_OTHER = Regex(r" *+avg-cpu|Linux |Time: |\d++[/-]\d++[/-]\d")


@value_class
class Load:
    now: float
    lasting: float  # over 15 minutes
    evidence: tuple[Evidence, ...]


@value_class
class Stall:
    """How much of the last minute tasks spent waiting."""

    resource: str  # cpu, memory or io; empty if the output does not say
    of_all_tasks: bool
    percent: float
    evidence: tuple[Evidence, ...]


@value_class
class Sample:
    """Figures by the name of their column. One that the tool does not give is 0."""

    figures: dict[str, float]
    evidence: tuple[Evidence, ...]

    def __getitem__(self, name: str) -> float:
        return self.figures.get(name, 0)


def parse_load(output: Output) -> Load | None:
    """Of a repeated report, the newest."""
    load = None
    for line in output.lines:
        if found := _LOAD.search(line):
            load = Load(amount_in(found[1]), amount_in(found[2]), output.quote(line))
        elif re.search(LOAD_MARK, line):
            output.mark_unparsed(line)
    return load


def parse_stalls(output: Output) -> list[Stall]:
    """From the files in /proc/pressure, with or without their names in front."""
    stalls = []
    for line in output.lines:
        if row := _STALL.fullmatch(line.strip()):
            named = re.findall(r"pressure/(cpu|memory|io)", row[1] or output.command)
            resource, percent = named[0] if len(named) == 1 else "", float(row[3])
            stalls.append(Stall(resource, row[2] == "full", percent, output.quote(line)))
            if not resource and percent >= _NOTABLE_PERCENT:
                output.mark_unparsed(line)
        elif re.search(STALL_MARK, line):
            output.mark_unparsed(line)
    return stalls


def parse_top_times(output: Output) -> Sample | None:
    """The shares of the processors' time, named as vmstat names them."""
    sample = None
    for line in output.lines:
        if re.match(r"%?(?:Cpu\(s\)|CPU):", line):
            shares = {name[:2]: amount_in(share) for share, name in re.findall(rf"({_NUMBER})%? ?([a-z]+)", line[:500])}
            if "io" in shares:  # BusyBox, which shows no steal
                shares["wa"] = shares.pop("io")
            elif "st" not in shares:
                output.mark_unparsed(line)
            sample = Sample(shares, output.quote(line))
    return sample


def parse_vmstat(output: Output) -> Sample | None:
    """The mean of its rows. The first is the average since the boot, and counts only if it is alone."""
    columns: list[str] = []
    rows: list[Sample] = []
    for line in output.lines:
        if re.match(VMSTAT_HEADER, line):
            columns = [name for name in line.split() if name.islower()]  # not the time zone
        elif columns and re.search(r"\d", line):
            words = [word for word in line.split() if not re.search("[-:]", word)]  # nor the time
            if row := _row(output, line, columns, words):
                rows.append(row)
    if not (rows := rows[1:] or rows):
        return None
    return Sample({name: sum(row[name] for row in rows) / len(rows) for name in columns}, rows[-1].evidence)


def parse_cpu_times(output: Output) -> Sample | None:
    """The newest row for all processors from iostat, mpstat or sar, with the names that vmstat gives."""
    columns: list[str] = []
    sample = None
    for line in output.lines:
        words = line.split()
        if re.search(CPU_TIMES_HEADER, line[:300]):
            columns = [_VMSTAT_NAMES.get(word, word) for word in words if word.startswith("%")]
        elif not words or re.match(IOSTAT_HEADER, line):
            columns = columns if sample is None and not words else []
        elif columns and not _ONE_PROCESSOR.match(line):
            sample = _row(output, line, columns, words[-len(columns) :]) or sample
    return sample


def parse_iostat(output: Output) -> dict[str, Sample]:
    """Each device's newest row."""
    columns: list[str] = []
    devices = {}
    for line in output.lines:
        if re.match(IOSTAT_HEADER, line):
            columns = line.split()[1:]
        elif _IOSTAT_OTHER.match(line):
            columns = []
        elif columns and re.search(r"\d", line):
            device, *words = line.split()
            if not device[0].isalpha():
                output.mark_unparsed(line)
            elif row := _row(output, line, columns, words):
                devices[device] = row
    return devices


def _row(output: Output, line: str, columns: list[str], words: list[str]) -> Sample | None:
    try:
        figures = [amount_in(word.rstrip("%")) for word in words]
        return Sample(dict(zip(columns, figures, strict=True)), output.quote(line))
    except ValueError:
        output.mark_unparsed(line)
        return None
