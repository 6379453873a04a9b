"""What Ansible cannot judge: what Triage passes over, what it refuses, and what it says."""

import json
import shlex
import subprocess
import sys
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from triage.app.inventory import load_inventory
from triage.core.errors import UsageError

SECRET = "hunter2"


def odd(folder, variables):
    inventory = folder(hosts=f"fine\nodd {variables}")
    assert not inventory.hosts["fine"].obstacle
    assert SECRET not in str(inventory)
    return inventory.hosts["odd"]


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        (f"ansible_port=22,ansible_password={SECRET}", "ansible_port must be a number"),
        (f"ansible_ssh_host=ops:{SECRET}@web1", "ansible_ssh_host is not a host"),
        ("ansible_user=-oProxyCommand=x", "not the name of an account"),
        ("ansible_become=perhaps", "ansible_become must be"),
        ("ansible_connection=community.docker.docker ansible_host=/srv/x", "is docker, and Triage needs ssh"),
        ("ansible_ssh_executable=./tunnel.sh", "ansible_ssh_executable"),
        ("ansible_ssh_args=-vN", "has -N"),
        ("ansible_ssh_extra_args='-W db:22'", "has -W"),
        ("ansible_ssh_extra_args='-O exit'", "has -O"),
        ("ansible_ssh_common_args='-o ProxyCommand=ssh gate reboot'", "take for the host"),
        ("ansible_ssh_common_args='-- other'", "take for the host"),
        ("ansible_ssh_common_args=-J", "lacks its value"),
        ('ansible_ssh_common_args="-o \'open"', "never closed"),
        (f"ansible_ssh_args='-o \"ProxyCommand=sshpass -p {SECRET} ssh gate\"'", "holds a password"),
        (f"gate_pw={SECRET} ansible_ssh_args='-o \"ProxyCommand=via {{{{ gate_pw }}}}\"'", "template"),
        ("ansible_user='{{ a }}' a='{{ ansible_user }}'", "template"),
        ("ansible_host='{{ a | lower }}' a=b", "template"),
        ("ansible_become=y ansible_become_method=su", "ansible_become_method is su"),
        ("ansible_become=y ansible_become_user=postgres", "can become only root"),
        ("ansible_become=y ansible_become_exe='sudo su -'", "ansible_become_exe"),
        ("ansible_become=y ansible_sudo_flags='-u app'", "ansible_sudo_flags"),
    ],
)
def test_an_odd_host_is_skipped_alone_and_with_its_reason(folder, variables, words):
    assert words in odd(folder, variables).obstacle


@pytest.mark.parametrize(
    ("given", "passed"),
    [
        ("-tt -vA -L 80:db:80 -o RemoteCommand=top -oForwardAgent=yes -M -q -C", "-C"),
        ("-S /run/shared -F /etc/other -i/keys/a", "-o 'ControlPath=\"/run/shared\"' -F /etc/other -i /keys/a"),
    ],
)
def test_only_options_of_the_login_reach_ssh(folder, given, passed):
    assert odd(folder, f"ansible_ssh_args='{given}'").target.ssh_arguments == tuple(shlex.split(passed))


@pytest.mark.parametrize(
    ("variables", "method"),
    [
        ("", None),
        ("ansible_become_method=community.general.doas", "doas"),
        ("ansible_become_method=sudo ansible_become_user=root ansible_become_flags='-H -S'", "sudo"),
        ("ansible_become_exe=/usr/bin/doas", "doas"),
        ("ansible_become_method=su ansible_user=root", None),
    ],
)
def test_sudo_and_doas_are_honoured(folder, variables, method):
    host = odd(folder, f"ansible_become=yes {variables}")
    assert (host.obstacle, host.warnings, host.target.sudo, host.target.become_method) == ("", (), True, method)


@pytest.mark.parametrize("sudo", [True, False])
def test_an_option_overrules_a_way_to_root_that_triage_lacks(folder, sudo):
    host = odd(folder, "ansible_become=yes ansible_become_method=pbrun")
    host = host.with_defaults(user=None, port=None, key=None, ssh_config=None, sudo=sudo)
    assert (host.obstacle, host.target.sudo, "pbrun" in str(host.warnings)) == ("", sudo, sudo)


def test_a_folder_goes_on_past_what_only_ansible_can_run(folder, tmp_path):
    inventory = folder(
        **{
            "1.toml": "[web]\nchildren = ['new']\n[web.hosts]\nw1 = {ansible_port = 2222}",
            "2.ini": f"[web:vars]\nansible_user=ops\n[db]\nd1\nd2\nansible_password={SECRET}\nd[3:1]",
            "3.yml": "new:\n  host: {lost: }\n  hosts: w2\ntitle: Ours",
            "aws_ec2.yml": "plugin: amazon.aws.aws_ec2",
            "broken": "[half]\nh1\nh2 oops",
            "script": f"#!/bin/sh\ntouch {tmp_path}/ran",
            "vaulted": "$ANSIBLE_VAULT;1.1;AES256\n31",
            "host_vars/d2.yml": f"ansible_password: *{SECRET}",
        }
    )
    assert [(host.target.name, host.target.user) for host in inventory.limited("web")] == [("w1", "ops"), ("w2", "ops")]
    assert (list(inventory.hosts), (tmp_path / "ran").exists()) == (["w1", "d1", "d2", "w2"], False)
    assert "d2.yml cannot be read: line 1" in inventory.hosts["d2"].obstacle
    for words in ("is not a host", "empty range", "`host`", "`title`", "plugin", "line 3", "script", "vault"):
        assert words in str(inventory.warnings)
    assert SECRET not in str(inventory)


def test_a_block_that_only_aliases_use_may_hold_limits(folder):
    inventory = folder(hosts=".base: &base {triage_brain: rules}\nweb:\n  hosts:\n    w1: {<<: *base}\n    w2: Null")
    assert ([host.rules_only for host in inventory.hosts.values()], inventory.warnings) == ([True, False], [])


def test_a_file_that_ansible_passes_over_keeps_only_its_limits(folder):
    files = {"host_vars/a.yml": "ansible_port: 1", "host_vars/a.yaml": "{ansible_user: b, triage_brain: rules}"}
    host = folder(hosts="a", **files).hosts["a"]
    assert (host.target.port, host.target.user, host.rules_only) == (1, None, True)


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"b": "web: {hosts: {w: }, triage_brain: rules}"}, "would be lost"),
        ({"b": "x: &x {triage_brain: rules}\nweb: {hosts: {w: }, var: *x}"}, "not `var`"),
        ({"b": "[db]\na triage_brain=rules\nb oops"}, "line 3"),
        ({"b": "[db]\na\nb oops", "c": "[db]\n[db:vars]\ntriage_brain=rules"}, "out of the group db"),
        ({"b": "db: {hosts: {a: }}\ndb:", "group_vars/db": "triage_brain: rules"}, "out of the group db"),
        ({"b": '{"db": {"hosts": ["a"], "vars": {"triage_brain": {"__ansible_vault": "x"}}}}'}, "must be one of"),
        ({"b": f"[all:vars]\ntriage_brain=rules,ansible_password={SECRET}"}, "is `rules...`"),
        ({"group_vars/all.yml": "- a"}, "all.yml cannot be read"),
        ({"b": "a: " + "[" * 300}, "limit of 200 levels"),
        ({"b": "".join(f"[g{number}:children]\ng{number + 1}\n" for number in range(200))}, "limit of 100"),
    ],
)
def test_a_lost_limit_or_an_excess_refuses_it_all(folder, files, words):
    with pytest.raises(UsageError, match=words):
        folder(a="a", **files)


def test_aliases_and_templates_that_double_cost_no_more_than_their_text(folder):
    merges = "".join(f"    m{n + 1}: &m{n + 1} {{<<: [*m{n}, *m{n}]}}\n" for n in range(60))
    templates = "".join(f"    t{n + 1}: '{f'{{{{ t{n} }}}}' * 50}'\n" for n in range(8))
    text = f"all:\n  vars:\n    t0: ''\n    m0: &m0 {{ansible_user: 'ops{{{{ t8 }}}}'}}\n{merges}{templates}"
    assert folder(hosts=f"{text}  hosts: {{a: *m60}}").hosts["a"].target.user == "ops"


@pytest.mark.parametrize(
    ("limit", "words"),
    [
        ("WEB", "perhaps you mean web"),
        ("all:!wbe1", "perhaps you mean web1"),
        ("web[2]", "numbered 0 to 1"),
        ("spare", "leaves no host"),
        ("~(", "not a regular expression"),
        (",", "names no host"),
        ("@/dev/null", "names no host"),
        ("@/nowhere", "No such file"),
    ],
)
def test_a_faulty_limit_is_named(folder, limit, words):
    with pytest.raises(UsageError, match=words):
        folder(hosts="[web]\nweb[1:2]\n[spare]").limited(limit)


def test_a_retry_file_may_name_a_host_that_is_gone(folder, tmp_path):
    (tmp_path / "to retry").write_bytes(b"\xef\xbb\xbfweb2\r\n\r\n# a note\r\nretired\r\n")
    warnings = []
    hosts = folder(hosts="web[1:2]").limited(f"@{tmp_path}/to retry", warnings.append)
    assert ([host.target.name for host in hosts], len(warnings), "`retired`" in warnings[0]) == (["web2"], 1, True)


@pytest.mark.parametrize("source", ["-", pytest.param("<(cat)", marks=pytest.mark.exhaustive)])
def test_a_listing_comes_through_a_pipe_and_its_secrets_go_nowhere(home, source):
    hostvars = {
        "w1": {"triage_mock": {"__ansible_unsafe": "healthy"}, "ansible_password": SECRET},
        "w2": {"ansible_user": {"__ansible_vault": f"$ANSIBLE_VAULT;1.1;AES256\n{SECRET}"}, "triage_mock": "healthy"},
    }
    listing = {"_meta": {"hostvars": hostvars}, "all": {"children": ["web", "none"]}, "web": {"hosts": ["w1", "w2"]}}
    command = f"{sys.executable} -m triage fleet --inventory {source} --limit web:none --authorization Ours --json"
    ran = subprocess.run(["bash", "-c", command], input=json.dumps(listing), capture_output=True, text=True)
    assert [session["target"] for session in json.loads(ran.stdout)["sessions"]] == ["w1"]
    assert ("ansible_user is in a vault" in ran.stdout, "ansible_password" in ran.stderr) == (True, True)
    stored = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    assert SECRET not in ran.stdout + ran.stderr + stored.decode("latin-1")


NAMES = ["_meta", "hostvars", "all", "a", "", "hosts", "vars", "children", "<<", "ansible_port", "ansible_ssh_args"]
TREES = st.recursive(
    st.sampled_from([None, True, 1, 1.5, "-l", "-o=", "{{ a }}", *NAMES]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from([*NAMES, "__ansible_unsafe"]), inner),
    max_leaves=8,
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=100)
@given(
    st.dictionaries(st.sampled_from(NAMES), TREES), st.text("a1[]:-,&!~*( ", max_size=8), st.sampled_from(["", "---\n"])
)
def test_no_tree_or_limit_crashes(tmp_path, tree, limit, start):
    (tmp_path / "hosts").write_text(start + json.dumps({"web": {"hosts": ["a", "a1"] if not start else "a"}} | tree))
    with suppress(UsageError):
        assert load_inventory(tmp_path / "hosts").limited(limit)
