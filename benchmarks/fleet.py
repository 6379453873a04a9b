"""Thirty lab machines against Ansible, and how time and memory grow from a hundred mock hosts to a thousand."""

import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from benchmarks.figures import Figure, peak_memory, ratio, run, seconds
from tests.support.lab import PACKAGES, Lab

BIN = Path(sys.executable).parent
HOSTS = 30


def measure(folder):
    yield from _mocks(folder)
    with ExitStack() as machines:
        hub, *others = labs = [machines.enter_context(Lab(packages=[*PACKAGES, "python3"])) for _ in range(HOSTS)]
        addresses = ["127.0.0.1", *(_join(hub, lab, number) for number, lab in enumerate(others))]
        host_key = hub.known_hosts.read_text().partition(" ")[2]  # they come from one image
        (folder / "known_hosts").write_text(f"* {host_key}")
        (folder / "hosts").write_text(
            "".join(f"{it} ansible_ssh_private_key_file={lab.key}\n" for it, lab in zip(addresses, labs, strict=True))
            + "[all:vars]\nansible_user=root\nansible_python_interpreter=/usr/bin/python3\n"
            f"ansible_ssh_common_args=-o UserKnownHostsFile={folder}/known_hosts\n"
        )
        triage = partial(run, BIN / "triage", "fleet", "--inventory", folder / "hosts", "--authorization", "lab")
        facts = [BIN / "ansible", "all", "-i", folder / "hosts", "-m", "setup", "-f", HOSTS]
        with hub.network():
            environment = ["env", "LC_ALL=C.UTF-8", "ANSIBLE_PIPELINING=1"]
            ansible = partial(run, *environment, *facts)  # it keeps its connections from one round to the next
            yield ratio(f"{HOSTS} hosts / ansible -m setup -f {HOSTS}", triage, ansible, 0.5, rounds=3)
            anew = partial(run, *environment, "ANSIBLE_SSH_ARGS=-C -o ControlPath=none", *facts)
            yield ratio("the same where Ansible logs in anew, as Triage does", triage, anew, 0.5, rounds=3)


def _join(hub, lab, number):
    """A cable between two machines' namespaces. Returns the far end's address."""
    run("ip", "-n", hub.name, "link", "add", f"to{number}", "type", "veth", "peer", "eth0", "netns", lab.name)
    for machine, link, end in ((hub, f"to{number}", 1), (lab, "eth0", 2)):
        run("ip", "-n", machine.name, "address", "add", f"10.77.{number}.{end}/30", "dev", link)
        run("ip", "-n", machine.name, "link", "set", link, "up")
    return f"10.77.{number}.2"


def _mocks(folder):
    times, peaks = [], []
    for count in (100, 1000):
        (folder / "mocks").write_text(f"host[1:{count}] triage_mock=default\n")
        command = [
            "env",
            f"TRIAGE_HOME={folder / str(count)}",
            BIN / "triage",
            "fleet",
            "--inventory",
            folder / "mocks",
        ]
        times.append(seconds(lambda command=command: peaks.append(peak_memory(*command, "--json"))))
    stored = sum(it.stat().st_size for it in (folder / "1000").glob("journal.db*")) / 1000 / 1024
    detail = f"{times[1]:.0f} s against {times[0]:.1f} s; {stored:.0f} KiB of journal for each"
    yield Figure("1,000 mock hosts / 100", times[1] / times[0], 12, detail)
    yield Figure("peak memory with 1,000 hosts, MB", peaks[1], 500)
