"""In each block, the secrets stand between « and ». All else must stay."""

import json
import random
import re
import string

import pytest

from triage.core.redaction import MARKER, Redactor

redact = Redactor().redact

BLOCKS = """
{
  "credentials": {
    "db": {"main": "«one»"},
    "mail": [
      "«two»",
      «31337»
    ],
    "timeout": 30
  },
  "mode": "live"
}

passwords:
  anna: «two words»  # the old one
  # ben has left
  others:
  - «one»
  - carl: "«two»"
    dora: [«three», «four»]
  long: |
    «first: line»
    «second line»
  file: users
mode: live

users:
  - secrets:
      - «one»
      - db_password
    shell: bash

secrets:
- «one»
mode: live

password: >-
  «two words»
user: app

db_pass: !vault |
  «$ANSIBLE_VAULT;1.1;AES256»
  «6231336539»
user: app

auth:
  mode: ldap
  servers:
    - ldap1
  anna: «Tn6wRb3kXe9q»
  password: «letmein»

apiVersion: v1
data:
  shop: «b25l»
kind: Secret
metadata:
  name: shop

'credentials' => [
    'anna' => '«one»', // hers
    'ben' => env('«two»'),
],
'mode' => 'live',

[{rabbit, [
  {passwords, [
    {anna, <<"«one»">>}
  ]},
  {mode, live}]}].

[passwords]
anna = «two words»
[general]
mode = live

[token]
provider = fernet
caching = memcached

<secrets>
  <anna>«one»</anna>
</secrets>
<mode>live</mode>

<property>
  <name>db.password</name>
  <value>«letmein»</value>
</property>

- name: SMTP_PASS
  value: «letmein»
- name: MODE
  value: live

"credentials": {
  "anna": "«one»",
  "ben": "«cut in the mid»
app started in live mode

Use the following password to go on:
«5f1c9a27b0e4d6a9c215e8f7a6b4d30e»

$password =
    '«letmein»';
'password' =>
    '«letmein»',

{"password":
  "«hunter22»", "secrets":
  ["«one»"], "mode": "live"}

password:
"mode": "live"

db:
  password: "«first»
    «second: part»"
  token: «first»
    «second»
  mode: live

- value: «two words»
  name: DB_PASSWORD
- name: MODE
  value: live
- name: SMTP_PASS
  valueFrom: vault

{
  "value": "«letmein»",
  "name": "DB_PASSWORD"
}

secrets {
  ike-1 {
    id = gw1
    secret = «letmein»
  }
}
""".strip().split("\n\n")

SHOWN_BY = {
    "cat": "{line}\n",
    "CRLF": "{line}\r\n",
    "cat -n": "{number:6}\t{line}\n",
    "grep -n": "{number}:{line}\n",
    "grep -r": "/etc/shop/a.yml:{line}\n",
    "grep -rnA": "/etc/shop-2/a.conf-{number}-{line}\n",
    "journalctl": "Mar 02 09:15:00 web1 app[7]: {line}\n",
}
SECRET_NAMES = ["credentials", "passwords", "apiKeys", "client-secret", "DB_PASS", "smtp.password", "wifi_psk"]
OTHER_NAMES = ["shop", "mail", "anna", "main", "spare", "east"]


def shown(text, form):
    return "".join(form.format(number=number, line=line) for number, line in enumerate(text.splitlines(), 8))


def check(marked):
    expected = re.sub("«.*?»", MARKER, marked)
    assert redact(re.sub("[«»]", "", marked)) == expected
    assert redact(expected) == expected


@pytest.mark.parametrize("block", BLOCKS)
def test_the_values_under_a_secrets_name_go_and_the_keys_stay(block):
    check("\ufeff" + block)
    for form in SHOWN_BY.values():
        check(shown(block, form))


def tree(chance, depth, *, secret):
    """Maps and lists of random words, some of them under a secret's name."""
    if depth == 0 or chance.random() < 0.2:
        word = "q" + "".join(chance.choices(string.ascii_lowercase, k=4)) + "q"
        return f"«{word}»" if secret else word
    if chance.random() < 0.3:
        return [tree(chance, depth - 1, secret=secret) for _ in range(chance.randint(1, 3))]
    keys = chance.sample(SECRET_NAMES + OTHER_NAMES * 2, chance.randint(1, 3))
    return {key: tree(chance, depth - 1, secret=secret or key in SECRET_NAMES) for key in keys}


def as_yaml(value, indent=""):
    if isinstance(value, str):
        return f" {value}"
    entries = [(f"{key}:", value[key]) for key in value] if isinstance(value, dict) else [("-", item) for item in value]
    return "".join(f"\n{indent}{label}{as_yaml(inner, indent + '  ')}" for label, inner in entries)


def as_php(value):
    if isinstance(value, dict):
        return "array(" + ", ".join(f"'{key}' => {as_php(inner)}" for key, inner in value.items()) + ")"
    return f"'{value}'" if isinstance(value, str) else "[" + ", ".join(map(as_php, value)) + "]"


def as_erlang(value):
    if isinstance(value, dict):
        return "[" + ", ".join(f"{{{key}, {as_erlang(inner)}}}" for key, inner in value.items()) + "]"
    return f'<<"{value}">>' if isinstance(value, str) else "[" + ", ".join(map(as_erlang, value)) + "]"


WRITERS = {
    "JSON": lambda value: json.dumps(value, ensure_ascii=False, indent=2),
    "compact JSON": lambda value: json.dumps(value, ensure_ascii=False, separators=(",", ":")),
    "escaped JSON": lambda value: json.dumps({"body": json.dumps(value, ensure_ascii=False)}, ensure_ascii=False),
    "Python": repr,
    "YAML": as_yaml,
    "PHP": as_php,
    "Erlang": as_erlang,
}


@pytest.mark.parametrize("syntax", WRITERS)
def test_in_any_tree_only_the_values_under_a_secrets_name_go(syntax):
    chance = random.Random(syntax)
    for _ in range(100):
        written = WRITERS[syntax]({"top": tree(chance, 4, secret=False)})
        check(shown(written, chance.choice([*SHOWN_BY.values()])))


@pytest.mark.parametrize("syntax", WRITERS)
def test_no_secret_survives_when_the_output_is_cut_short(syntax):
    chance = random.Random(syntax)
    for _ in range(100):
        marked = WRITERS[syntax]({"credentials": tree(chance, 3, secret=True)})
        written = re.sub("[«»]", "", marked)
        left = redact(written[: chance.randrange(len(written))])
        assert [word for word in re.findall("«(.*?)»", marked) if word in left] == []


@pytest.mark.parametrize("line", ["the password of anna is now %s", "login anna %s", "cookie=%s", "--login anna:%s"])
def test_nearly_every_generated_password_is_known_by_its_look(line):
    chance = random.Random(line)
    passwords = ["".join(chance.choices(string.ascii_letters + string.digits, k=16)) for _ in range(300)]
    assert sum(password in redact(line % password) for password in passwords) <= 30
