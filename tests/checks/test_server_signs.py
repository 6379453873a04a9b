"""The signs of servers, in a live log and through `explain`; and pastes that no sign knows."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.cases import explained, output
from triage.checks.facts.log import Log
from triage.checks.facts.log_lines import parse_log
from triage.checks.signs.matching import fixed_part
from triage.checks.signs.server_logs import server_signs, sightings_in, signs_for
from triage.checks.signs.sign import signs_in, software_by_file
from triage.core.models import Impact
from triage.core.outcome import judge

SIGNS = {f"{number} {sign.meaning}": sign for number, sign in enumerate(server_signs())}
CORRUPTION = [sign.example for sign in SIGNS.values() if (sign.impact or sign.rule.impact) is Impact.DATA_AT_RISK]
WHERE_VISITORS_WRITE = [
    '192.0.2.7 - - [02/Mar/2026:09:15:10 +0000] "GET / HTTP/1.1" 200 12 "-" "{}"',
    '2026-03-02 09:15:10 UTC [7] ERROR:  invalid input syntax for type integer: "{}"',
    '2026-03-02 09:15:10 UTC [7] ERROR:  invalid input syntax for type integer: "x" {}"',
    "2026-03-02 09:15:10 UTC [7] STATEMENT:  SELECT 1 -- {}",
    "2026-03-02 09:15:10 UTC [7] STATEMENT:  SELECT 1\n\t{}",
    "2026-03-02 09:15:10 UTC [7] {}@shop FATAL:  no such thing",
    "2026-03-02  9:15:10 7 [Warning] Access denied for user '{}'@'web'",
    "Mar 02 09:15:10 db1 sshd[7]: Invalid user {} from 192.0.2.7",
    "[Mon Mar 02 09:15:10.1 2026] [php:error] [pid 7] [client 192.0.2.7:1] oops, referer: {}",
]
CRASHED_AND_BACK = """\
Mar 02 09:15:09 db systemd[1]: app.service: Failed with result 'oom-kill'.
Mar 02 09:15:10 db systemd[1]: Started app.service.
"""


def seen_live(program, text):
    return sightings_in(Log(program, parse_log(output(text))), signs_for(program))


def level_of(text, command=""):
    explanation = explained(text, command)
    return judge(explanation.findings, ["unread"] * explanation.unrecognised).level.value


@pytest.mark.parametrize("name", SIGNS)
def test_a_signs_example_is_explained_by_it_and_no_other(name):
    sign = SIGNS[name]
    assert all(len(fixed_part(pattern)) >= 3 for pattern in sign.patterns), "every line would have to be tried"
    assert sign.advice.endswith(".")
    findings = explained(f"Mar 02 09:15:10 host app[7]: {sign.example}\n" * 3).findings
    assert [finding for finding in findings if sign.meaning in finding.title and finding.advice == sign.advice]


def test_a_live_sign_counts_only_for_its_own_software():
    damage = "ERROR:  invalid page in block 8 of relation base/5/16384\n"
    assert [sighting.impact for sighting in seen_live("postgresql@17-main.service", damage)] == [Impact.DATA_AT_RISK]
    assert seen_live("shop.service", damage) == seen_live("mysql", damage) == []
    fatal = "PHP Fatal error:  Uncaught TypeError in /srv/a.php:9\n" * 3
    assert [bool(seen_live(program, fatal)) for program in ("php8.4-fpm", "apache", "redis")] == [True, True, False]


@pytest.mark.parametrize("place", WHERE_VISITORS_WRITE)
def test_a_visitor_cannot_raise_an_emergency(place):
    for words in CORRUPTION:
        text = place.format(words) + "\n"
        assert level_of(text) != "emergency", text
        for program in ("postgres", "mysql", "redis", "apache", "shop"):
            assert Impact.DATA_AT_RISK not in [sighting.impact for sighting in seen_live(program, text)], text


@pytest.mark.parametrize(
    ("text", "level"),
    [
        ("[02-Mar-2026 09:15:10 UTC] PHP Fatal error:  Cannot redeclare a() in /srv/a.php on line 9\n" * 300, "urgent"),
        ("PHP Fatal error:  Cannot redeclare a() in /srv/a.php on line 9\n" * 300, "urgent"),
        ("2026-03-02 09:15:10 ERROR the ledger is out of balance\n" * 3, "urgent"),
        ("2026-03-02 09:15:10 ERROR the ledger is out of balance\n2026-03-02 09:15:11 INFO done\n", "routine"),
        ("2026-03-02 09:15:10 INFO a program that is not known\n", "routine"),
        ('192.0.2.7 - - [02/Mar/2026:09:15:10 +0000] "GET /pay HTTP/1.1" 502 12\n' * 3, "urgent"),
        ('192.0.2.7 - - [02/Mar/2026:09:15:10 +0000] "GET /error HTTP/1.1" 404 12\n' * 3, "self_care"),
        (CRASHED_AND_BACK, "urgent"),
        ("2026-03-02 09:16:10 UTC [9] LOG:  statement: SELECT 'failed'\n" * 3, "self_care"),
        ("Mar 02 09:15:09 web sshd[9]: fatal: Timeout before authentication for 192.0.2.7 port 4\n", "self_care"),
        ("cat: /var/log/syslog: Permission denied\n", "routine"),
    ],
    ids=lambda value: value[:60],
)
def test_the_level_of_a_log(text, level):
    assert level_of(text) == level


def test_a_table_from_a_known_program_is_not_taken_for_a_clean_log():
    assert level_of(" slot_name | active\n-----------+-------\n old       | f\n", "psql -c 'TABLE slots'") == "routine"


@given(st.lists(st.sampled_from([sign.example for sign in SIGNS.values()]) | st.text(max_size=12), max_size=6))
def test_any_mixture_of_lines_gives_findings_that_quote_it(lines):
    findings = explained("".join(f"2026-03-02 09:15:10 {line}\n" for line in lines), "tail app.log").findings
    assert all(finding.evidence and finding.fix is None for finding in findings)


def test_the_head_of_each_file_names_the_software_of_all_its_signs():
    files = software_by_file("servers/*.toml")
    assert {path: {sign.software for sign in signs_in(path)} for path in files} == {
        path: {software} for path, software in files.items()
    }
