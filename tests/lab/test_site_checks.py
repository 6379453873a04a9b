"""The site's own checks on a real machine: suggested, failing, and broken by a change."""

import pytest

from tests.support.cli import at_terminal, finish, on, statuses, triage_cli
from tests.support.site_checks import configure, write_config

pytestmark = pytest.mark.exhaustive

SHOP = r"""
mkdir -m 700 /srv/private && mkdir /srv/shop && echo 'all is fine' > /srv/shop/health
printf '[Service]\nExecStart=/usr/bin/busybox httpd -f -p 8000 -h /srv/shop\n' > /etc/systemd/system/shop.service
systemctl daemon-reload && systemctl start shop
"""


def login(lab):
    return ["--ssh-config", lab.ssh_config, "--authorization", "It is the lab"]


def keys(lab, *options):
    report = triage_cli("run", *on(lab, writing=False), "--json", *options).json
    return [finding["key"] for finding in report["findings"]], [gap["check"] for gap in report["not_checked"]]


def test_suggested_checks_pass_and_then_lead_to_a_service_that_nothing_else_would_miss(lab):
    lab.sh(SHOP)
    lab.wait_until("curl -f http://localhost:8000/health")
    suggested = triage_cli("checks", "suggest", "lab", *login(lab)).stdout
    write_config(suggested)
    findings, gaps = keys(lab)
    assert (findings, [gap for gap in gaps if gap.startswith("site.")]) == ([], [])
    assert all(line in suggested for line in ('unit = "shop.service"', "port = 8000", 'url = "http://127.0.0.1/"'))

    lab.sh("systemctl stop shop")
    configure(shop={"port": 8000})
    assert keys(lab)[0] == ["unit.stopped:shop.service", "site.check:shop"]


def test_a_failing_check_opens_no_firewall_and_a_denied_one_is_a_gap(lab):
    lab.sh(f"""{SHOP}
        nft add table inet fence && nft add chain inet fence input '{{ type filter hook input priority 0; }}'
        nft add rule inet fence input iif != lo tcp dport 8000 drop""")
    configure(shop={"url": "http://localhost:8000/gone"}, private={"file": "/srv/private/dump"})
    assert keys(lab)[0] == ["site.check:shop", "site.check:private"]
    findings, gaps = keys(lab, "--user", "ops")
    assert (findings, "site.check:private" in gaps) == (["site.check:shop"], True)


def test_an_edit_that_breaks_a_check_is_undone_at_the_prompt(lab, tmp_path):
    lab.sh(SHOP)
    lab.wait_until("curl -f http://localhost:8000/health")
    configure(shop={"url": "http://localhost:8000/health", "expect": "fine"}, dump={"file": "/srv/dump.sql"})
    (page := tmp_path / "page").write_text("all is not fine\n")
    terminal = at_terminal("edit", "lab", "/srv/shop/health", "--from", page, *login(lab))
    for shown in ("shop, dump", "The site check shop passed before, and now fails"):
        terminal.expect_exact(shown)
        terminal.expect(r"\[y/N")
        terminal.sendline("y")
    finish(terminal)
    assert statuses(triage_cli("report", "last", "--json").json) == ["rolled_back", "verified"]
    assert lab.sh("cat /srv/shop/health") == "all is fine\n"
