"""The crontab parser, and the cron rules at size."""

from hypothesis import given
from hypothesis import strategies as st

from tests.support.cases import swept
from triage.checks.engine import Output
from triage.checks.facts.crontabs import parse_jobs
from triage.checks.facts.texts import Text
from triage.checks.rules.jobs import CHECKS
from triage.core.events import Read

NOISE = st.lists(st.sampled_from([*" \n\r\t#=*/-,@é", "* * * * * ", "99", "root", "mon"]), max_size=30).map("".join)


def table(text, path="/etc/cron.d/a"):
    return Text(path, Output(Read(command="cat", ran="cat", stdout=text, exit_code=0)))


@given(NOISE, st.sampled_from(["/etc/cron.d/a", "/var/spool/cron/ops"]))
def test_any_text_gives_only_jobs_that_are_there(text, path):
    assert all(job.command in job.line for job in parse_jobs(table(text, path)))


@given(st.integers(0, 99), st.integers(0, 99))
def test_a_schedule_is_flawed_only_when_it_is_out_of_range(minute, hour):
    (job,) = parse_jobs(table(f"{minute}\t{hour} * * Sun  ops  /opt/a  b\n"))
    assert (job.user, job.command, bool(job.flaw)) == ("ops", "/opt/a  b", minute > 59 or hour > 23)


def swept_with(jobs):
    listing = "drwxr-xr-x 755 root:root 2 1 8 1 /etc\n"
    listing += "".join(f"-rw-r--r-- 644 root:root 1 1 8 1 {path}\n" for path in ("/usr/sbin/cron", "/etc/crontab"))
    lines = [f"0 3 * * * root cd /srv/{number}\n" for number in range(jobs - 1)]
    outputs = {"stat...": listing, "cat /etc/crontab": "".join(lines) + "0 3 * * * root cd $(date +%F)\n"}
    return swept(CHECKS[:1], outputs)


def test_the_last_job_of_a_long_crontab_is_followed():
    assert list(swept_with(1000).findings) == ["cron.broken:/etc/crontab:1000"]


def test_past_the_limit_of_jobs_there_is_a_gap():
    assert [gap.reason for gap in swept_with(1001).gaps] == [
        "/etc/crontab has 1001 jobs, and only the first 1000 were followed."
    ]
