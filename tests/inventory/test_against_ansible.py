"""ansible-core is the judge of what an inventory means."""

import random
import subprocess
import sys

import pytest

from tests.support.ansible import Ansible
from tests.support.inventories import Draw
from triage.app.inventory import load_inventory
from triage.core.errors import UsageError


def logins(inventory):
    return {
        name: (*(getattr(host.target, part) for part in ("host", "user", "port", "key", "sudo")), host.capability)
        for name, host in inventory.hosts.items()
        if not host.obstacle
    }


def chosen(inventory, limit):
    try:
        return {host.target.name for host in inventory.limited(limit)}
    except UsageError as error:
        is_our_guard = "perhaps you mean" in str(error) and "leaves no host" not in str(error)  # a misspelt !name
        return None if is_our_guard else set()


def ansible_inventory(path, *options):
    command = [sys.executable, "-m", "ansible", "inventory", "-i", path, "--list", *options]
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True).stdout


def compare(seed, folder):
    draw = Draw(random.Random(seed), folder)
    path = draw.inventory()
    theirs, ours = Ansible(path), load_inventory(path)
    expected = {}
    for name in theirs.inventory.hosts:
        variables = theirs.filled(name)
        expected[name] = (*theirs.login(variables), variables.get("triage_capability", "EXECUTE_RO"))
    assert list(ours.hosts) == list(theirs.inventory.hosts), seed
    assert logins(ours) == expected, seed
    ordered = [group for group in theirs.inventory.groups if theirs.has_one_order(group)]
    for _ in range(25):
        limit = draw.limit(list(ours.hosts), ordered)
        assert chosen(ours, limit) in (theirs.limited(limit), None), (seed, limit)


@pytest.mark.parametrize("seeds", [range(15), pytest.param(range(15, 1000), marks=pytest.mark.exhaustive)])
def test_generated_inventories_give_the_same_logins_and_limits(tmp_path, seeds):
    for seed in seeds:
        compare(seed, tmp_path / str(seed))


@pytest.mark.exhaustive
@pytest.mark.parametrize("options", [(), ("--export",), ("--yaml",)])
def test_what_ansible_lists_reads_as_the_inventory_itself(tmp_path, options):
    for seed in range(12):
        path = Draw(random.Random(seed), tmp_path / str(seed)).inventory()
        (tmp_path / "list").write_text(ansible_inventory(path, *options))
        listed, source = load_inventory(tmp_path / "list"), load_inventory(path)
        assert listed.hosts.keys() == source.hosts.keys(), seed
        assert all(chosen(listed, group) == chosen(source, group) for group in source.groups), seed
        if "--export" not in options:  # which folds group_vars into the groups, and so changes who wins
            assert logins(listed) == logins(source), seed


SSH = """
[all:vars]
ansible_user=ops
ansible_port=2200
[hosts]
first ansible_ssh_args='-l early -o Port=2201 -o ServerAliveInterval=7' ansible_ssh_common_args=-oServerAliveInterval=9
later ansible_ssh_common_args='-p 2202 -o "User late" -4C' ansible_ssh_extra_args='-J jump@gate:22 -o HostKeyAlias=x'
unset ansible_user=None ansible_port=None ansible_ssh_extra_args='-l late -p2203 -c aes128-ctr'
keys ansible_host_key_checking=n ansible_ssh_common_args='-o StrictHostKeyChecking=yes' ansible_ssh_timeout=3
proxy ansible_ssh_args='-o ProxyCommand="ssh -W %h:%p -q gate" -o ControlMaster=auto -o ControlPersist=60s'
"""


def test_ssh_makes_the_same_of_both_command_lines(tmp_path):
    def settings(*arguments):
        said = subprocess.run(
            ["ssh", "-G", "-F", "none", *arguments, "host"], capture_output=True, text=True, check=True
        )
        wanted = "user port serveraliveinterval addressfamily proxyjump proxycommand hostkeyalias ciphers"
        return [
            line for line in said.stdout.splitlines() if line.split()[0] in f"{wanted} stricthostkeychecking".split()
        ]

    (tmp_path / "hosts").write_text(SSH)
    theirs = Ansible(tmp_path / "hosts")
    for name, host in load_inventory(tmp_path / "hosts").hosts.items():
        own = [f"-{flag}{value}" for flag, value in (("l", host.target.user), ("p", host.target.port)) if value]
        assert settings(*own, *host.target.ssh_arguments) == settings(*theirs.ssh_arguments(name)), name


def test_a_vaulted_inventory_is_read_through_ansible(tmp_path):
    (tmp_path / "source/group_vars/web").mkdir(parents=True)
    (tmp_path / "source/hosts.yml").write_text("""
        web:
          vars: {ansible_user: "{{ vault_user }}", ansible_password: "{{ vault_password }}"}
          hosts:
            plain: {ansible_host: !unsafe 10.0.0.1, ansible_become_password: !vault "$ANSIBLE_VAULT;1.1;AES256\\n31"}
            locked: {ansible_host: !vault "$ANSIBLE_VAULT;1.1;AES256\\n3132"}
    """)
    (tmp_path / "password").write_text("opens it")
    Ansible(tmp_path / "source")
    from ansible.parsing.vault import VaultLib, VaultSecret

    vault = VaultLib().encrypt("{vault_user: deploy, vault_password: hunter2}", VaultSecret(b"opens it"))
    (tmp_path / "source/group_vars/web/vault.yml").write_bytes(vault)
    direct = load_inventory(tmp_path / "source")
    assert ("no vault_user" in direct.hosts["plain"].obstacle, "ansible-inventory" in direct.warnings[0]) == (
        True,
        True,
    )

    text = ansible_inventory(tmp_path / "source", "--vault-password-file", tmp_path / "password")
    assert all(word in text for word in ("hunter2", "__ansible_vault", "__ansible_unsafe"))
    (tmp_path / "list.json").write_text(text)
    listed = load_inventory(tmp_path / "list.json")
    assert logins(listed) == {"plain": ("10.0.0.1", "deploy", None, None, None, "EXECUTE_RO")}
    assert "ansible_host is in a vault" in listed.hosts["locked"].obstacle
    assert ("hunter2" in str(listed), "ANSIBLE_VAULT" in str(listed)) == (False, False)
