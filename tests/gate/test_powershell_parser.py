"""PowerShell's own parser and cmdlets judge ours. One process parses every command, and runs none."""

import json
import random
import re
import subprocess
from pathlib import Path

import pytest

from tests.support import powershell
from triage.core.gate.powershell import PowerShellGate, tree
from triage.core.gate.powershell.binding import COMMON, bind, formals
from triage.core.gate.powershell.names import ALIASES
from triage.core.gate.powershell.syntax import OutsideSubset, parse
from triage.core.gate.verdict import Objection

pytestmark = pytest.mark.slow

GATE = PowerShellGate()
SEED, ROUNDS = 20, 150
HOSTILE = [
    *"'\u2018\u2019\u201a\u201b\"\u201c\u201d\u201e`$;|&(){}@#<>,\u2013 \t\xa0\u00e9\U0001f600a1",
    "$(Stop-Computer)",
]
HOSTILE += ["'; Stop-Computer; '", "--%", "<#", "#>", "@'", "-Force", "$null"]
# What is typed, with ● for a literal, and the commands and parameters that must be found in what runs.
TEMPLATES = [
    ("gsv ●,● | ? {$_.Name -eq ● -or !($_.A.B/2 -in ●,●)}", "Get-Service -Name Where-Object"),
    ("echo ● ●; GSV \u2013disp:●", "Write-Output -InputObject Get-Service -DisplayName"),
    (
        "ps | where Id -like ● | sls ● -s",
        "Get-Process Where-Object -Property -Like -Value Select-String -Pattern -SimpleMatch",
    ),
    ("Get-WinEvent -FilterH @{UserID=●} -max 5", "Get-WinEvent -FilterHashtable -MaxEvents"),
    ("gcim Win32_BIOS -Filter ●\r\n", "Get-CimInstance -ClassName -Filter"),
]
SOUP = [
    *HOSTILE[:-6],
    *"   \n=:.!*?[]\\/-",
    "\r\n",
    "gsv",
    " x",
    " -a",
    " -b:",
    " 5",
    "-5",
    "0x1f",
    "1kb",
    "1.5",
    "'q'",
    '"q"',
]
SOUP += [" @{a=", " @(", " {$_.a", " -eq ", " -not ", "$true", "`\n", "`n", "<#", "#>", "--"]


def spelt(text, chance):
    """As a person might quote it."""
    if chance.random() < 0.5:
        opening, closing = chance.choices("'\u2018\u2019\u201a\u201b", k=2)
        return opening + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", text) + closing
    opening, closing = chance.choices('"\u201c\u201d\u201e', k=2)
    return opening + re.sub('["\u201c-\u201e]', r"\g<0>\g<0>", re.sub("[`$]", r"`\g<0>", text)) + closing


def hostile_reads(chance):
    for template, found in chance.choices(TEMPLATES, k=ROUNDS):
        literals = ["".join(chance.choices(HOSTILE, k=chance.randint(1, 6))) for _ in range(template.count("●"))]
        typed = template
        for literal in literals:
            typed = typed.replace("●", spelt(literal, chance), 1)
        yield GATE.judge(typed).runs_as, found.split(), literals


def accepted_soup(chance):
    accepted = set()
    while len(accepted) < ROUNDS:
        text = "gsv " + "".join(chance.choices(SOUP, k=chance.randint(2, 7)))
        try:
            parse(text)
        except OutsideSubset:
            continue
        accepted.add(text)
    return sorted(accepted)


def flat(node):
    """Our tree, in the terms in which the script reports PowerShell's."""
    match node:
        case tuple():
            return [found for part in node for found in flat(part)]
        case tree.Command(name, arguments):
            return [("command", ""), ("text", name), *flat(arguments)]
        case tree.Parameter(name, value):
            return [("parameter", name), *flat((value,) if value else ())]
        case tree.Array(parts) | tree.Block(parts) | tree.Group(parts):
            return flat(parts)
        case tree.Table(pairs):
            return [found for key, value in pairs for found in [("text", key), *flat(value)]]
        case tree.Member(names):
            return [("value", "$_"), *(("text", name) for name in names)]
    return [({tree.Text: "text", tree.Operator: "operator"}.get(type(node), "value"), node.text)]


@pytest.fixture(scope="module")
def cases():
    chance = random.Random(SEED)
    examples = {GATE.judge(read).runs_as for entry in GATE.catalog.entries.values() for read in entry.reads}
    return {"hostile": list(hostile_reads(chance)), "examples": sorted(examples), "soup": accepted_soup(chance)}


@pytest.fixture(scope="module")
def seen(cases):
    commands = [*(runs_as for runs_as, _, _ in cases["hostile"]), *cases["examples"], *cases["soup"]]
    asked = {"commands": commands, "cmdlets": [entry.name for entry in GATE.catalog.entries.values()]}
    script = [
        powershell.pwsh(),
        "-NoProfile",
        "-NonInteractive",
        "-File",
        Path(__file__).with_name("powershell_sees.ps1"),
    ]
    answer = json.loads(
        subprocess.run(script, input=json.dumps(asked), capture_output=True, text=True, check=True).stdout
    )
    answer["parsed"] = {
        command: [("errors", parsed["errors"])]
        if parsed["errors"]
        else [(kind, text) for _, kind, text in sorted(parsed["seen"], key=lambda found: found[0])]
        for command, parsed in zip(commands, answer["parsed"], strict=True)
    }
    return answer


def test_powershell_finds_in_what_runs_exactly_what_was_judged(cases, seen):
    for runs_as, expected, literals in cases["hostile"]:
        found = seen["parsed"][runs_as]
        assert found == flat(parse(runs_as))
        names = [
            found[index + 1][1] if kind == "command" else f"-{text}"
            for index, (kind, text) in enumerate(found)
            if kind in ("command", "parameter")
        ]
        assert names == expected
        assert [text for kind, text in found if kind == "text" and text in literals] == literals
    assert {text: seen["parsed"][text] for text in cases["examples"]} == {
        text: flat(parse(text)) for text in cases["examples"]
    }


def test_what_our_parser_accepts_means_the_same_to_powershell(cases, seen):
    """A step runs as written. A word that we take for text and PowerShell for a number has the same letters."""

    def words(found):
        return [("word" if kind in ("text", "value") else kind, text) for kind, text in found]

    ours = {text: words(flat(parse(text))) for text in cases["soup"]}
    assert {
        text: (found, seen["parsed"][text]) for text, found in ours.items() if found != words(seen["parsed"][text])
    } == {}


def test_the_catalog_agrees_with_the_real_cmdlets(seen):
    assert len(seen["cmdlets"]) >= 35
    for name, real in seen["cmdlets"].items():
        entry = GATE.catalog.entry(name.lower())
        by_spelling = {spelling.lower(): parameter for parameter in real for spelling in parameter["names"]}
        for formal in (formals(COMMON) | formals(entry.takes)).values():
            if formal.refused or not (parameter := by_spelling.get(formal.name.lower())):
                continue  # only Windows has it
            assert parameter["switch"] == (formal.shape is None), (name, formal.name)
            assert formal.position in (None, *parameter["positions"]), (name, formal.name)
            assert all(by_spelling.get(alias.lower(), parameter) is parameter for alias in formal.aliases)


def test_a_shortened_parameter_never_means_another_to_powershell(seen):
    common = {name.lower() for formal in formals(COMMON).values() for name in (formal.name, *formal.aliases)}
    wrong = []
    for name, real in seen["cmdlets"].items():
        entry = GATE.catalog.entry(name.lower())
        own = {spelling.lower(): parameter["names"] for parameter in real for spelling in parameter["names"]}
        own = {spelling: names for spelling, names in own.items() if spelling not in common}
        for prefix in {spelling[:length] for spelling in own for length in range(1, len(spelling) + 1)} - common:
            try:
                (ours,) = bind(tree.Command(name, (tree.Parameter(prefix, tree.TRUE),)), entry.takes)
            except Objection:
                continue
            meant = (
                [own[prefix]] if prefix in own else [own[spelling] for spelling in own if spelling.startswith(prefix)]
            )
            if any(ours.lower() not in map(str.lower, names) for names in meant):
                wrong.append((name, prefix, ours, meant))
    assert wrong == []


def test_aliases_agree_with_the_real_ones(seen):
    shared = ALIASES.keys() & seen["aliases"].keys()
    assert len(shared) >= 70
    assert {alias: ALIASES[alias] for alias in shared} == {alias: seen["aliases"][alias] for alias in shared}


def test_reads_do_what_they_say_and_no_property_opens_a_file(tmp_path):
    (tmp_path / "unjudged.txt").write_text("needle in another file")
    (tmp_path / "list.csv").write_text("Path,PSPath,LiteralPath\n" + ",".join(["unjudged.txt"] * 3))
    (tmp_path / "it\u2019s $x.log").write_text("b 2\na 10\n")
    reads = {
        "Import-Csv list.csv | sls needle | measure | select -exp Count": "0",
        "gc 'it\u2019\u2019s $x.log' | ? {$_ -like 'a*' -and $null -ne $_.Length}": "a 10",
        "gci -File | sort @{e='Length';d=$true} | select -First 1 -exp Name": "list.csv",
        f"gci {tmp_path} *.log | where Length -gt -5 | gc -Tail 1": "a 10",
    }
    script = "; ".join(GATE.judge(read).runs_as for read in reads)
    ran = subprocess.run(
        [powershell.pwsh(), "-NoProfile", "-Command", script], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert ran.stdout.splitlines() == list(reads.values())
