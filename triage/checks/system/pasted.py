"""The everyday tools for memory, load and processes, as people paste them."""

import re
from collections import Counter
from statistics import mean

from triage.checks.base import Format, quote
from triage.checks.engine.thresholds import Thresholds
from triage.checks.system.cpu import overloaded, saturated, stolen, vmstat_rows
from triage.checks.system.descriptors import file_table
from triage.checks.system.memory import shortage, thrashing
from triage.checks.system.tasks import MANY_BLOCKED, MANY_ZOMBIES, blocked, zombies
from triage.checks.system.vitals import meminfo
from triage.checks.system.wording import fault
from triage.core.events import Read
from triage.core.models import Finding
from triage.core.text import plural, size_in_words

Verdict = list[Finding] | None
_NUMBER = r"\d{1,18}(?:[.,]\d+)?"
_LOAD = rf"[Ll]oad averages?: ({_NUMBER}),? ({_NUMBER}),? ({_NUMBER})|^(\d+\.\d\d) (\d+\.\d\d) (\d+\.\d\d) \d+/\d+ \d+"
# In any language, `free` prints a row of six amounts for memory, and one of three for swap.
_AMOUNT = r" ++\d[\d.,]*+(?:[KMGT]i?|B)?"
_FREE_ROWS = (
    rf"^([^\s\d]{{1,20}}[:\uff1a](?:{_AMOUNT}){{6}})\n(?:-/\+.*\n)?([^\s\d]{{1,20}}[:\uff1a](?:{_AMOUNT}){{3}})$"
)
_MANY_CORES = 12  # assumed when the paste does not say, so that a large machine raises no false alarm


def _number(word: str) -> float:
    return float(word.replace(",", "."))


def _size(word: str) -> int:
    """In thousandths, since top prints fractions. Only ratios are used."""
    found = re.fullmatch(rf"({_NUMBER})([KkMGTP]?)i?B?", word)
    if not found:
        raise ValueError(word)
    return int(_number(found[1]) * 1024 ** " KMGTP".index(found[2].upper() or " ") * 1000)


def _line(output: Read, pattern: str) -> str:
    """The last line that matches, since a repeated report ends with the newest."""
    return next((it for it in reversed(output.stdout.splitlines()) if re.search(pattern, it[:500])), "")


def _free(output: Read, thresholds: Thresholds) -> Verdict:
    memory, swap = _line(output, r"^\s*Mem:"), _line(output, r"^\s*Swap:")
    if translated := re.search(_FREE_ROWS, output.stdout, re.MULTILINE):
        memory, swap = memory or translated[1], swap or translated[2]
    amounts = [_size(it) for it in memory.split()[1:]]
    header = _line(output, r"total\s+used\s+free").split()
    if not header and "-/+" in output.stdout:
        header = ["total", "used", "free", "shared", "buffers", "cached"]
    if not header and not memory:
        return None
    row = dict(zip(header or ("total", "used", "free", "shared", "buff/cache", "available"), amounts, strict=False))
    if "available" not in row and "cached" not in row and "buff/cache" not in row:
        return None  # old BusyBox counts the cache as used, and does not say how large it is
    cache = sum(row.get(it, 0) for it in ("free", "buffers", "cached", "buff/cache"))
    sizes = {"MemTotal": row["total"], "MemAvailable": row.get("available", cache)}
    if swap:
        sizes["SwapTotal"], _, sizes["SwapFree"] = map(_size, swap.split()[1:4])
    return list(filter(None, [shortage(sizes, thresholds, quote(output, *filter(None, (memory, swap))))]))


def _meminfo(output: Read, thresholds: Thresholds) -> Verdict:
    lines = output.stdout.splitlines()
    evidence = quote(output, *(it for it in lines if re.match(r"\s*(?:Mem[TA]|Swap[TF])", it)))
    return list(filter(None, [shortage(meminfo(lines), thresholds, evidence)]))


def _load(output: Read, thresholds: Thresholds, *, busy: bool = False) -> Verdict:
    line = _line(output, _LOAD)
    if not (found := re.search(_LOAD, line)):
        return None
    now, _, lasting = (_number(it) for it in found.groups() if it)
    said = re.search(r"^(?:CPU\(s\): +)?(\d{1,4})$", output.stdout, re.MULTILINE)  # by nproc or lscpu
    cores = int(said[1]) if said else len(set(re.findall(r"^%?Cpu\d+", output.stdout, re.MULTILINE)))
    if min(now, lasting) <= thresholds.load_per_core * (cores or (2 if busy else _MANY_CORES)):
        return []
    title = f"The load is {lasting:.1f} over 15 minutes" + f", on {plural(cores, 'core')}" * bool(cores)
    return [overloaded(title, "" if cores else "Compare it with the number of cores (`nproc`).", quote(output, line))]


def _top(output: Read, thresholds: Thresholds) -> Verdict:
    line = _line(output, r"^%?(?:Cpu\(s\)|CPU):")
    cpu = {name[:2]: _number(it) for it, name in re.findall(rf"({_NUMBER})%? ?([a-z]+)", line)}
    if (findings := _load(output, thresholds, busy=cpu.get("id", 100) + cpu.get("ni", 0) < 5)) is None:
        return None
    if cpu.get("st", 0) > 10:
        findings.append(stolen(cpu["st"], quote(output, line)))
    if (wait := cpu.get("wa", cpu.get("io", 0))) >= 30:
        findings.append(saturated(f"the processors wait for it {wait:.0f}% of the time", quote(output, line)))
    memory, swap = _line(output, r"^\wiB Mem ?:"), _line(output, r"^\wiB Swap:.*avail")
    if memory and swap:
        total, (swap_total, swap_free, _, available) = re.findall(_NUMBER, memory)[0], re.findall(_NUMBER, swap)
        sizes = {"MemTotal": total, "MemAvailable": available, "SwapTotal": swap_total, "SwapFree": swap_free}
        if "+" not in memory + swap:  # top cuts long numbers short
            short = shortage({name: _size(it) for name, it in sizes.items()}, thresholds, quote(output, memory, swap))
            findings += filter(None, [short])
    tasks = _line(output, r"^Tasks:.*zombie")
    if tasks and (count := int(re.findall(r"(\d+) zombie", tasks)[0])) >= MANY_ZOMBIES:
        findings.append(zombies("Some parent", "unknown", count, quote(output, tasks)))
    return findings + [it for it in _ps(output, thresholds) or [] if it.key.startswith("process.blocked")]


def _ps(output: Read, _: Thresholds) -> Verdict:
    header = _line(output, r"\bPID\b.* (?:COMMAND|CMD)\b").split()
    if not header:
        return None
    rows = []
    for line in output.stdout.splitlines():
        row = dict(zip(header, line.split(None, len(header) - 1), strict=False))
        if row.get("PID", "").isdecimal() and len(row) == len(header):
            state = "Z" if "<defunct>" in line else row.get("STAT", row.get("S", " "))[0]
            rows.append((state, row, line))
    findings = []
    dead = [(row.get("PPID", "unknown"), line) for state, row, line in rows if state == "Z"]
    for parent, count in Counter(it for it, _ in dead).items():
        if count >= MANY_ZOMBIES:
            evidence = quote(output, next(line for it, line in dead if it == parent))
            findings.append(zombies(f"PID {parent}" if parent.isdecimal() else "Some parent", parent, count, evidence))
    waiting = [(row, line) for state, row, line in rows if state == "D" and not row[header[-1]].startswith("[")]
    if len(waiting) >= MANY_BLOCKED:
        names = [f"{row[header[-1]].split()[0]} (PID {row['PID']})" for row, _ in waiting]
        findings.append(blocked(names, quote(output, *(line for _, line in waiting[:4]))))
    return findings if rows else None


def _vmstat(output: Read, _: Thresholds) -> Verdict:
    rows = vmstat_rows(output.stdout)
    if not (rows := rows[1:] or rows):  # the first is the average since boot
        return None
    average = {name: mean(row.get(name, 0) for row, _ in rows) for name in ("si", "so", "wa", "st", "r", "id")}
    evidence, findings = quote(output, rows[-1][1]), []
    if min(average["si"], average["so"]) >= 500:
        findings.append(
            thrashing(f"It swaps {average['si']:.0f} KiB in and {average['so']:.0f} out each second", evidence)
        )
    if average["wa"] >= 30:
        findings.append(saturated(f"the processors wait for it {average['wa']:.0f}% of the time", evidence))
    if average["st"] > 10:
        findings.append(stolen(average["st"], evidence))
    if average["id"] < 3 and average["r"] > 2 * _MANY_CORES:
        findings.append(overloaded(f"{average['r']:.0f} tasks want a processor, and none is idle", "", evidence))
    return findings


def _iostat(output: Read, _: Thresholds) -> Verdict:
    header = _line(output, r"^Device.*await").split()
    rows = {it.split()[0]: it for it in output.stdout.splitlines() if header and len(it.split()) == len(header)}
    findings = []
    for device, line in rows.items():
        row = {name: _number(it) for name, it in zip(header, line.split(), strict=True) if re.fullmatch(_NUMBER, it)}
        wait = max(row.get(it, 0) for it in ("await", "r_await", "w_await"))
        if wait > 100 and row.get("%util", 100) >= 50:  # a few slow requests to an idle disk mean little
            findings.append(saturated(f"a request to {device} takes {wait:.0f} ms", quote(output, line), device))
    return findings if rows else None


def _pressure(output: Read, _: Thresholds) -> Verdict:
    findings = []
    rows = list(re.finditer(r"^(\S*?)(some|full) avg10=\S+ avg60=(\d+\.\d+).*", output.stdout, re.MULTILINE))
    for row in rows:
        named = re.findall(r"pressure/(cpu|memory|io)", row[1] or output.command)
        share, evidence = float(row[3]), quote(output, row[0])
        measure = f"waited for it during {share:.0f}% of the last minute"
        if len(named) != 1 and share >= 10:
            return None  # it does not say which resource
        if named == ["memory"] and row[2] == "full" and share >= 10:
            findings.append(thrashing(f"Memory is so short that every task {measure}", evidence))
        elif named == ["io"] and row[2] == "full" and share >= 30:
            findings.append(saturated(f"all tasks {measure}", evidence))
        elif named == ["cpu"] and share >= 60:
            findings.append(overloaded(f"The processor is overloaded: tasks {measure}", "", evidence))
    return findings if rows else None


def _file_nr(output: Read, _: Thresholds) -> Verdict:
    found = re.search(r"^(?:\S*file-nr(?: = |:))?(\d+)\s+(0)\s+(\d+)$", output.stdout, re.MULTILINE)
    return file_table(int(found[1]), int(found[3]), quote(output, found[0])) if found else None


def _lsof(output: Read, _: Thresholds) -> Verdict:
    pattern = r"^(\S++) ++(\d++) .* REG ++\S++ ++(\d{1,18}) [ \d]++(/(?!memfd:|SYSV|dev/zero).*) \(deleted\)$"
    rows = {it[4]: it for it in re.finditer(pattern, output.stdout, re.MULTILINE)}
    if "(deleted)" not in output.stdout:
        return None
    return [
        fault(
            f"disk.deleted_open:{path}",
            f"{row[1]} (PID {row[2]}) holds the deleted file {path} open",
            f"Its {size_in_words(int(row[3]))} come free only when it is closed.",
            quote(output, row[0]),
            advice=f"Make {row[1]} reopen its files, or restart it cleanly.",
            avoid="Do not kill -9 a database.",
        )
        for path, row in rows.items()
        if int(row[3]) >= 2**30
    ]


FORMATS = [
    Format("top", r"^top\b", r"^top - \d|^Mem: \d+K used", _top),
    Format("free", r"^free\b", rf"^ *+total ++used ++free|^ *+Mem:(?: ++\d\S*+){{6}}$|{_FREE_ROWS}", _free),
    Format("/proc/meminfo", r"/proc/meminfo", r"^ *+MemTotal: ", _meminfo),
    Format("uptime", r"^(?:uptime|w)\b|/proc/loadavg", _LOAD, _load),
    Format("ps", r"^ps\b", r"^[ \w%]{0,60}\bPID [ \w%+/]{0,200}(?:COMMAND|CMD)$", _ps),
    Format("vmstat", r"^vmstat\b", r"^ *+r ++b ++swpd", _vmstat),
    Format("iostat", r"^iostat\b", r"^Device.*await", _iostat),
    Format("/proc/pressure", r"/proc/pressure", r"(?:some|full) avg10=", _pressure),
    Format("file-nr", r"file-nr", r"file-nr|\A\d++\t0\t\d++$", _file_nr),
    Format("lsof +L1", r"^lsof\b", r"^COMMAND ++PID .*NLINK|^.{0,120}? REG .{0,4200}\(deleted\)$", _lsof),
]
