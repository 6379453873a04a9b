import json
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.sessions import RESTART, SHOP_CONF
from triage.simulator.boot import boot
from triage.simulator.programs import PROGRAMS
from triage.simulator.scenario import Line, Process, load_scenario


def machine_with(scenario="healthy", **changes):
    return boot(load_scenario(scenario).model_copy(update=changes))


@pytest.mark.parametrize(
    ("command", "printed"),
    [
        (f"grep -n timout {SHOP_CONF} | tr -s ' ' | cut -d' ' -f1,3", "5: 120s;\n"),
        (
            f"sed -i 's/timout/timeout/' {SHOP_CONF} && {RESTART} && curl -so /dev/null -w '%{{http_code}}' localhost",
            "200",
        ),
        ("find /etc -type f -mmin -60", f"{SHOP_CONF}\n"),
        ("cp /etc/hosts /tmp && chmod go-r /tmp/hosts && stat -c %a /tmp/h*", "600\n"),
        ("du -sh /srv; systemctl --failed --no-legend | wc -l", "14M\t/srv\n1\n"),
        ("sudo -u nobody cat /etc/shop/shop.conf 2>&1", "cat: /etc/shop/shop.conf: Permission denied\n"),
        ("id shop; getent hosts web1", "uid=998(shop) gid=998(shop) groups=998(shop)\n10.0.0.5 web1\n"),
        ("command -v smartctl docker", "/usr/bin/smartctl\n"),
        ("sudo timeout 5 sed -n 2p /etc/hosts", "10.0.0.5 web1\n"),
    ],
)
def test_its_programs_behave_like_the_real_ones(command, printed):
    assert machine_with("default").sh(command).stdout == printed


def test_a_program_that_is_not_simulated_is_not_found():
    run = machine_with().sh("awk 1 /etc/hosts")
    assert (run.status, run.stderr) == (127, "sh: 1: awk: not found\n")


SHOP_UNIT = "/etc/systemd/system/shop.service"


@pytest.mark.parametrize(
    ("setting", "logged"),
    [
        ("User=shpo", "status=217/USER"),
        ("WorkingDirectory=/root/.ssh", "status=200/CHDIR"),
        ("ExecStart=/etc/hosts", "Failed to locate executable /etc/hosts: Permission denied"),
        ("ExecStart=/gone", "status=203/EXEC"),
        ("ExecStart=/srv/shop/bin/shop --port 22", "Address already in use"),
    ],
)
def test_an_edited_unit_file_counts_after_a_reload(setting, logged):
    machine = machine_with()
    assert machine.holds(f"echo {setting} >> {SHOP_UNIT} && systemctl restart shop")
    assert machine.printed_by("systemctl show -p NeedDaemonReload shop") == "NeedDaemonReload=yes\n"
    assert not machine.holds("systemctl daemon-reload && systemctl restart shop")
    assert logged in machine.printed_by("journalctl -u shop")


@pytest.mark.parametrize("reload", ["nginx -s reload", "systemctl reload nginx", RESTART])
def test_nginx_serves_what_it_last_loaded(reload):
    machine = machine_with()
    assert machine.holds(f"sed -i s/8000/8080/ {SHOP_CONF} && curl -f localhost")
    assert "502" in machine.printed_by(f"{reload} && curl localhost")


def test_killing_a_process_gives_back_all_that_it_held():
    stray = Process(command="/bin/hog", port=80, cpu=300, memory_megabytes=6000, deleted={"/tmp/x": 28_000})
    sick, well = machine_with(processes={4321: stray}), machine_with()
    looks = ("df /", "free", "uptime", "ss -ltn", "lsof +L1", "ps -o pid,args", "ls /proc")
    assert [it for it in looks if sick.printed_by(it) == well.printed_by(it)] == []
    assert sick.holds("systemctl is-failed nginx && kill 4321 && systemctl start nginx")
    assert [it for it in looks if sick.printed_by(it) != well.printed_by(it)] == []


@pytest.mark.parametrize("write", ["touch /backup/x", "mkdir /backup/x", "cp /etc/hosts /backup", "echo > /backup/x"])
def test_a_read_only_mount_shows_everywhere_and_refuses_writes(write):
    machine = machine_with()
    assert machine.holds("mount -o remount,ro /backup")
    for look in ("mount", "findmnt", "cat /proc/mounts", "cat /proc/self/mountinfo"):
        assert machine.holds(f"{look} | grep -E '/backup .*ro,relatime'")
    assert "Read-only file system" in machine.printed_by(write)
    assert machine.holds(f"mount -o remount,rw /backup && {write}")


def test_the_kernel_log_is_dated_alike_by_both_tools():
    machine = machine_with(kernel_log=("new", Line(text="old", minutes_old=120)))
    assert machine.printed_by("dmesg -T") == "[Mon Mar  2 07:15:00 2026] old\n[Mon Mar  2 09:10:00 2026] new\n"
    assert machine.printed_by("journalctl -k --since '1 hour ago'") == "Mar 02 09:10:00 web1 kernel: new\n"


NOT_ON_A_PLAIN_DEBIAN_SERVER = """
    aa-status apache2ctl apachectl apk arp atq auditctl btrfs chronyc coredumpctl cpupower cryptsetup dnf docker
    edac-util efibootmgr ethtool fail2ban-client firewall-cmd getsebool grubby hdparm ifconfig iostat iotop ip6tables
    ipmitool iptables iw jq lshw lsscsi lvs matchpathcon mdadm mokutil mpstat mtr multipath netstat nmcli ntpq
    nvidia-smi nvme oomctl pacman pg_isready pg_lsclusters pidstat podman postqueue pvdisplay pvs ras-mc-ctl resolvectl
    route rpm sar semanage semodule sensors snap ufw update-crypto-policies vgdisplay xfs_info zfs zpool zypper
""".split()  # noqa: SIM905


def test_it_answers_nearly_every_ordinary_read():
    rows = map(json.loads, (Path(__file__).parents[1] / "data/commands.jsonl").read_text().splitlines())
    machine = machine_with()
    printed = {it["command"]: machine.printed_by(it["command"]) for it in rows if it["expect"] == "read"}
    absent = {*NOT_ON_A_PLAIN_DEBIAN_SERVER, "awk"}  # a whole language is more than the simulator needs
    unanswered = [
        command
        for command, text in printed.items()
        if "simulated" in text or {*re.findall(r"([\w.\[-]+): not found", text)} - absent
    ]
    assert len(unanswered) / len(printed) < 0.05, unanswered


WORDS = st.sampled_from(
    ["-n", "-r", "-i", "-c", "-s", "-d", "1", "+x", "/", "/etc", "/etc/hosts", "(", "s/a/b/", "", "x"]
)


@given(st.sampled_from(sorted(PROGRAMS)), st.lists(WORDS, max_size=4))
def test_no_arguments_crash_a_program(program, arguments):
    assert machine_with("default").execute([program, *arguments]).status in range(256)
