from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from triage.app.inventory import load_inventory
from triage.core.errors import UsageError

INI = """
# The shop
jump.example.org:2222 ansible_password='not used' ansible_become=no
[web]
web[08:10] ansible_user="deploy"  # three
[db]
db-[a:b] ansible_host=10.0.0.7 triage_brain=RULES ansible_user=dba
[shop:children]
web
db
[shop:vars]
ansible_become = True
ansible_port=2200
[web:vars]
triage_capability="execute_rw"
ansible_port=2201 # wins
[all:vars]
ansible_user=ops
"""
YAML = """
---
all:
  vars: {ansible_user: ops, secret: !vault "x"}
  hosts:
    jump.example.org: {ansible_port: 2222, ansible_become: no}
  children:
    shop:
      vars: &shop {ansible_become: yes, ansible_port: 2200}
      children:
        web:
          hosts:
            web[08:10]:
              ansible_user: deploy
          vars: {<<: *shop, triage_capability: EXECUTE_RW, ansible_port: 2201}
        db:
db:
  hosts:
    db-[a:b]: {ansible_host: 10.0.0.7, triage_brain: rules, ansible_user: dba}
"""


@pytest.fixture
def load(tmp_path):
    def saved(text):
        (tmp_path / "hosts").write_bytes(text.encode(errors="replace"))
        return load_inventory(tmp_path / "hosts")

    return saved


@pytest.mark.parametrize(
    "text", [INI, YAML, "\ufeff" + INI.replace("\n", "\r\n"), "\ufeff" + YAML[5:].replace("\n", "\r\n")]
)
def test_both_forms_give_the_same_hosts(load, text):
    seen = {
        name: (it.target.host, it.target.user, it.target.port, it.target.sudo, it.capability, it.rules_only)
        for name, it in load(text).hosts.items()
    }
    assert seen == {
        "jump.example.org": ("jump.example.org", "ops", 2222, False, "EXECUTE_RO", False),
        **{name: (name, "deploy", 2201, True, "EXECUTE_RW", False) for name in ("web08", "web09", "web10")},
        **dict.fromkeys(("db-a", "db-b"), ("10.0.0.7", "dba", 2200, True, "EXECUTE_RO", True)),
    }
    assert "not used" not in str(load(text))


@pytest.mark.parametrize(
    ("limit", "names"),
    [("db", "db-a db-b"), ("shop:!db:!web09", "web08 web10"), ("*0*,&web1*", "web10"), ("~ju", "jump.example.org")],
)
def test_limit(load, limit, names):
    assert [it.target.name for it in load(INI).limited(limit)] == names.split()


def test_variables_beside_it_count_and_templates_are_no_addresses(load, tmp_path):
    (tmp_path / "group_vars/all").mkdir(parents=True)
    (tmp_path / "group_vars/all/main.yml").write_text("ansible_user: '{{ vault_user }}'")
    (tmp_path / "group_vars/all/vault.yml").write_text("$ANSIBLE_VAULT;1.1;AES256\n3131")
    (tmp_path / "host_vars").mkdir()
    (tmp_path / "host_vars/a.yml").write_text("ansible_user: ops\nansible_ssh_common_args: -o 'ProxyJump jump'")
    a, b, local = load("a\nb\nc ansible_connection=local ansible_user=me").hosts.values()
    assert (a.target.user, a.target.ssh_arguments, a.obstacle) == ("ops", ("-o", "ProxyJump jump"), "")
    assert ("template" in b.obstacle, "needs ssh" in local.obstacle) == (True, True)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "lists no host"),
        ("a\nb ansible_port", "line 2"),
        ("[db]\na\n[dbs:vars]\ntriage_brain=rules", "no such group"),
        ("a ansible_port=ssh", "ansible_port"),
        ("a triage_capability=rw", "triage_capability"),
        (
            "a triage_brian=rules",
            "line 1: `triage_brian` is not one of Triage's variables.*perhaps you mean triage_brain",
        ),
        ("a\n[all:vars]\ntraige_brain=rules", "line 3: `traige_brain`"),
        ("a triage-brain=rules", "`triage-brain`"),
        ("[web]\na\ntriage_brain=rules", "is not a host"),
        ("all:\n  hosts:\n    a: {vars: {triage_brain: rules}}", "with no `vars`"),
        ("a triage_brain=", "needs one word"),
        ("a triage_brain=rules triage_brain=claude", "given twice"),
        ("a triage_brain=rules\n[all:vars]\ntriage_brain=rulez", "must be one of"),
        ("[a]\nh\n[b:children]\na triage_brain=rules", "line 4"),
        ("all:\n  hosts:\n    a:\n      triage_brain: [rules]", "needs one word"),
        ("all:\n  hosts:\n    a:\n      triage_brain:\n", "needs one word"),
        ("all:\n  hosts:\n    a:\n      triage: {brain: rules}", "`triage` is not"),
        ("all:\n  hosts:\n    a: {triage_brain: rules}\n    a:", "line 4: the key `a` is repeated"),
        ("all:\n  vars: {triage_brain: rules}\n  hosts: {a: }\n  vars: {b: c}", "the key `vars` is repeated"),
        ("a ansible_host=-oProxyCommand=x", "is not a host"),
        ("h[1:999999][1:999999]", "limit of 100,000"),
        ("[a:children]\nb\n[b:children]\na", "holds itself"),
        ("all:\n  hosts:\n    - a", "must be a mapping"),
        ("all:\n  hosts: {a", "line 2"),
    ],
)
def test_a_fault_is_named(load, text, words):
    with pytest.raises(UsageError, match=words):
        load(text)


def test_a_slip_in_a_file_beside_the_inventory_is_named_too(load, tmp_path):
    (tmp_path / "host_vars").mkdir()
    (tmp_path / "host_vars/a.yml").write_text("triage_brian: rules")
    with pytest.raises(UsageError, match=r"a\.yml.*triage_brian"):
        load("a")


@pytest.mark.parametrize(
    ("text", "files"),
    [
        ("[web]\na\n[web:vars]\n{rw}", {"group_vars/all.yml": "{ro}"}),
        (
            "[web]\na",
            {"group_vars/web/deep/vars.yml": "{ro}", "group_vars/web/vars.bak": "{rw}", "group_vars/web/R.md": "- ["},
        ),
        ("[a1]\na\n[b]\na\n[a1:vars]\n{ro}\nansible_group_priority=10\n[b:vars]\n{rw}", {}),
        ("a\n[db]\na\n[db:vars]\n{ro}\n[ungrouped:vars]\n{rw}", {}),
        ("a {rw}", {"host_vars/a.json": "{ro}"}),
    ],
)
def test_precedence_is_ansibles(load, tmp_path, text, files):
    def filled(template, joint):
        return template.format(ro=f"triage_capability{joint}EXECUTE_RO", rw=f"triage_capability{joint}EXECUTE_RW")

    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(filled(content, ": "))
    assert load(filled(text, "=")).hosts["a"].capability == "EXECUTE_RO"


PIECES = [*INI.split("\n"), *YAML.split("\n"), *"[]:'=*&- \0", "[1:a]", "[z:A]"]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(PIECES), max_size=8), st.sampled_from(["\n", ""]))
def test_nothing_crashes_the_parser(load, pieces, joint):
    with suppress(UsageError):
        assert load(joint.join(pieces)).hosts
