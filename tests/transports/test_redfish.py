"""Reaching a BMC: what may be read and changed, the login, and changes sent to an emulator."""

import json
from urllib.parse import unquote

import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from hypothesis import given
from hypothesis import strategies as st

from tests.support.bmc import ROOT, Bmc, emulator
from tests.support.cli import at_terminal, finish, statuses, triage_cli
from tests.support.model import calls, propose, read
from tests.support.sessions import all_that_is_stored
from triage.core.errors import Refused
from triage.core.gate.redfish import RedfishGate, parse_change
from triage.transports.redfish import RedfishTransport

SYSTEM, RESET = "/Systems/1", "/Actions/ComputerSystem.Reset"
VOLUME = f"{SYSTEM}/Storage/RAID.1/Volumes/V"
WRITING, PASSWORD = ("--capability", "EXECUTE_RW"), 'tr0ub"adör\\9'


@pytest.fixture
def bmc():
    with Bmc() as server:
        yield server


@pytest.fixture
def quick(monkeypatch):
    monkeypatch.setattr(RedfishTransport, "settle_seconds", 0.01)


def run(server, *options, **more):
    return triage_cli("run", "--redfish", server.url, "--authorization", "It is a test", "--json", *options, **more)


@given(st.lists(st.sampled_from(["/", ".", "..", "%2e", "%2F", "%41", "ccounts", "A", "\r\n", " ", "@", "?", "#"])))
def test_an_allowed_read_stays_in_the_tree_and_out_of_the_accounts(pieces):
    if script := RedfishGate().judge(f"GET {ROOT}/{''.join(pieces)}").script:
        path = unquote(script.removeprefix("GET ").partition("?")[0])
        assert not {"..", "Accounts"} & set(path.split("/"))
        assert path.isprintable()


@pytest.mark.parametrize(
    "text", [f"GET {ROOT}/AccountService", f"GET {ROOT}?$expand=.", f"GET {ROOT}/{'a' * 3000}", "GET //x/redfish", "id"]
)
def test_reads_that_are_refused(text):
    assert not RedfishGate().judge(text).allowed


OTHER_CHANGES = [
    f'POST {ROOT}/Managers/BMC/Actions/Manager.Reset {{"ResetType": "ForceRestart"}}',
    f'POST {ROOT}/Managers/BMC{RESET} {{"ResetType": "On"}}',
    f'POST {ROOT}{SYSTEM}{RESET} {{"ResetType": {{"Oem": 1}}}}',
    f'PATCH {ROOT}{SYSTEM} {{"Boot": {{"BootSourceOverrideEnabled": "Continuous"}}}}',
    f'PATCH {ROOT}{SYSTEM} {{"Boot": {{"BootSourceOverrideEnabled": "Once"}}, "AssetTag": "x"}}',
    f"DELETE {ROOT}{VOLUME}",
    "reboot",
]


@pytest.mark.parametrize("command", OTHER_CHANGES)
def test_changes_that_are_refused(command):
    with pytest.raises(Refused, match="power action or a one-time boot device"):
        parse_change(command)


@pytest.fixture
def secure(tmp_path, monkeypatch):
    monkeypatch.setenv("TRIAGE_REDFISH_PASSWORD", PASSWORD)
    with Bmc(f"admin:{PASSWORD}", tmp_path) as server:
        yield server


@pytest.mark.parametrize(("pin", "said"), [((), "not trusted"), (("--fingerprint", "0" * 64), "not the pinned one")])
def test_an_untrusted_certificate_is_shown_and_gets_no_request(secure, pin, said):
    ran = run(secure, "--user", "admin", *pin)
    assert (ran.status, said in ran.text, secure.fingerprint in ran.text, secure.requests) == (1, True, True, [])


def test_a_trusted_certificate_needs_no_pin(secure, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(secure.pem))
    assert run(secure, "--user", "admin").json["outcome"] == "self_care"


def test_a_pinned_certificate_is_accepted_and_the_password_is_never_kept(secure, home):
    secure.change({f"{SYSTEM} Model": f"a {PASSWORD} b {secure.login.split()[1]}"})  # a BMC that echoes it
    ran = run(secure, "--user", "admin", "--fingerprint", bytes.fromhex(secure.fingerprint).hex(":").upper())
    assert (ran.status, ran.json["outcome"]) == (0, "self_care")
    kept = all_that_is_stored(home)
    kept += (ran.text + triage_cli("journal", "export", "last").stdout).encode()
    assert (b"SYS-1" in kept, b"tr0ub" in kept, secure.login.split()[1].encode() in kept) == (True, False, False)


def test_a_wrong_password_is_tried_once(secure, monkeypatch):
    monkeypatch.setenv("TRIAGE_REDFISH_PASSWORD", "mistaken")
    ran = run(secure, "--user", "admin", "--fingerprint", secure.fingerprint)
    assert (ran.status, "refused the login" in ran.text, len(secure.requests)) == (1, True, 1)


@pytest.mark.slow
def test_the_password_can_be_typed(secure, monkeypatch):
    monkeypatch.delenv("TRIAGE_REDFISH_PASSWORD")
    options = ("--user", "admin", "--fingerprint", secure.fingerprint, "--authorization", "It is a test")
    terminal = at_terminal("run", "--redfish", secure.url, *options, "--verbose")
    terminal.expect("Password for admin")
    terminal.waitnoecho()
    terminal.sendline(PASSWORD)
    status, shown = finish(terminal)
    assert (status, "SYS-1" in shown, "tr0ub" in shown) == (0, True, False)


@pytest.mark.parametrize("tls", [("TLSv1", "ALL"), ("TLSv1_2", "ECDHE-ECDSA-CAMELLIA128-SHA256")])
def test_old_tls_is_named_and_takes_the_flag_and_a_trusted_certificate(tmp_path, tls):
    with Bmc(certificate_in=tmp_path, tls=tls) as old:
        pin = ("--fingerprint", old.fingerprint)
        refused = run(old, *pin)
        assert (refused.status, "network" in refused.text, "--legacy-tls" in refused.text) == (1, False, True)
        assert f"({tls[0].replace('_', '.')} with" in refused.text
        assert "not trusted" in run(old, "--legacy-tls").text
        assert "not the pinned one" in run(old, "--legacy-tls", "--fingerprint", "0" * 64).text
        assert old.requests == []
        assert triage_cli("doctor", "--redfish", old.url, *pin, "--legacy-tls").status == 0


def test_legacy_tls_is_journaled_and_kept_for_resume(tmp_path, quick):
    with Bmc(certificate_in=tmp_path, tls=("TLSv1", "ALL")) as old:
        old.change({f"{SYSTEM} PowerState": "Off", SYSTEM + RESET: power_on})
        waiting = run(old, "--legacy-tls", "--fingerprint", old.fingerprint, *WRITING)
        assert statuses(approved(waiting)) == ["verified"]
    assert '"legacy_tls":true' in triage_cli("journal", "export", "last").stdout.replace("\\", "").replace(" ", "")


def test_a_trusted_certificate_with_a_small_key_takes_the_flag(tmp_path, monkeypatch):
    with Bmc(certificate_in=tmp_path, tls=("TLSv1_2", "ALL"), key=rsa.generate_private_key(65537, 1024)) as old:
        monkeypatch.setenv("SSL_CERT_FILE", str(old.pem))
        refused = run(old)
        assert ("too weak" in refused.text, "--legacy-tls" in refused.text, old.requests) == (True, True, [])
        assert triage_cli("doctor", "--redfish", old.url, "--legacy-tls").status == 0


def test_a_port_with_no_tls_is_not_taken_for_an_old_one(bmc):
    bmc.url = bmc.url.replace("http", "https")
    ran = run(bmc)
    assert (ran.status, "speaks HTTPS" in ran.text, "--legacy-tls" in ran.text) == (1, True, False)


def power_on(handler):
    handler.server.change({f"{SYSTEM} PowerState": "On"})
    handler.send(204)


def moved(status, place):
    return lambda handler: handler.send(status, Location=place)


@pytest.mark.parametrize(("status", "start"), [(308, "{url}"), pytest.param(301, "", marks=pytest.mark.exhaustive)])
def test_a_bmc_that_wants_a_final_slash_is_read(secure, status, start):
    for path in [path for path in secure.tree if path != "/"]:
        secure.tree[f"{path}/"] = secure.tree[path]
        secure.tree[path] = moved(status, f"{start.format(url=secure.url)}{ROOT}{path}/")
    report = run(secure, "--user", "admin", "--fingerprint", secure.fingerprint).json
    assert (report["outcome"], report["not_checked"]) == ("self_care", [])


@pytest.mark.parametrize(
    ("place", "said", "requests"),
    [
        ("{other}/redfish/v1/Systems/", "not followed", 1),
        ("https://127.0.0.1:{port}/redfish/v1/Systems/", "not followed", 1),
        ("http://[", "not followed", 1),
        ("/login.html", "to /login.html", 1),
        ("AccountService/Accounts", "not followed", 1),
        ("Systems", "more than 5 redirects", 6),
    ],
)
def test_redirects_that_are_not_followed(bmc, place, said, requests):
    with Bmc() as other:
        bmc.change({"/Systems": moved(302, place.format(other=other.url, port=bmc.server_port))})
        ran = run(bmc)
    assert (ran.status, said in ran.text, len(bmc.requests), other.requests) == (1, True, requests, [])


@pytest.mark.parametrize(
    ("status", "place", "ending"),
    [
        (308, f"{SYSTEM}{RESET}/", "verified"),
        (302, f"{SYSTEM}{RESET}/", "failed"),
        (307, f"/Systems/2{RESET}", "failed"),
    ],
)
def test_a_change_is_sent_again_only_to_the_same_resource(bmc, quick, status, place, ending):
    bmc.change({f"{SYSTEM} PowerState": "Off", SYSTEM + RESET: moved(status, ROOT + place), place: power_on})
    assert statuses(approved(run(bmc, *WRITING))) == [ending]
    assert len(bmc.writes) == (2 if ending == "verified" else 1)


def test_an_enclosure_with_no_system_is_judged_and_never_called_healthy(bmc):
    bmc.change({"/Systems": None, "/ Systems": None})
    report = run(bmc).json
    assert (report["status"], report["outcome"], report["findings"]) == ("completed", "routine", [])


def test_a_web_server_is_no_bmc(bmc):
    bmc.change({"/Systems": b"<html>Welcome</html>"})
    ran = run(bmc)
    assert (ran.status, "does not answer as a Redfish service" in ran.text) == (1, True)


def approved(waiting):
    assert triage_cli("approve", waiting.json["remediations"][0]["id"], "--accept-no-rollback").status == 0
    return triage_cli("resume", "last", "--json").json


def boot_once(system):
    boot = json.dumps({"Boot": {"BootSourceOverrideEnabled": "Once", "BootSourceOverrideTarget": "Pxe"}})
    return calls(propose(f"PATCH {system} {boot}", verify=f"GET {system}", expect='"BootSourceOverrideTarget": "Pxe"'))


def test_a_boot_device_is_sent_with_the_current_etag(bmc, model, quick):
    model.play(boot_once(ROOT + SYSTEM))
    approved(run(bmc, *WRITING))
    assert [(it[0], it[2]["If-Match"]) for it in bmc.requests if it[0] != "GET"] == [("PATCH", '"v1"')]


@pytest.fixture
def sushy(tmp_path):
    with emulator(tmp_path) as running:
        yield running


def power_cycle(system):
    step = f'POST {system}{RESET} {{"ResetType": "ForceRestart"}}'
    return calls(propose(step, verify=f"GET {system}", expect='"PowerState": "On"'))


@pytest.mark.slow
def test_a_power_cycle_reaches_the_emulator_only_after_approval_and_the_second_confirmation(sushy, model):
    model.play(power_cycle(sushy.system))
    assert statuses(run(sushy, *WRITING, "--dry-run").json) == ["simulated"]
    assert statuses(run(sushy, "--capability", "EXECUTE_RO").json) == ["advised"]
    waiting = run(sushy, *WRITING)
    unconfirmed = triage_cli("approve", waiting.json["remediations"][0]["id"])
    assert (unconfirmed.status != 0, "--accept-no-rollback" in unconfirmed.stderr) == (True, True)
    assert statuses(triage_cli("resume", "last", "--json").json) == ["pending"]
    assert sushy.writes == []
    assert statuses(approved(waiting)) == ["verified"]
    assert [f"POST {sushy.system}{RESET}" in it for it in sushy.writes] == [True]


@pytest.mark.slow
def test_the_rules_power_the_emulator_on(tmp_path):
    with emulator(tmp_path, "Off") as sushy:
        waiting = run(sushy, *WRITING)
        assert (waiting.status, sushy.writes) == (3, [])
        report = approved(waiting)
        assert [(it["key"].split(":")[0], it["resolved"]) for it in report["findings"]] == [("power.off", True)]
        assert sushy.state()["PowerState"] == "On"


@pytest.mark.slow
def test_a_one_time_boot_device_reaches_the_emulator(sushy, model, quick):
    model.play(boot_once(sushy.system))
    waiting = run(sushy, *WRITING)
    assert sushy.state()["Boot"]["BootSourceOverrideTarget"] == "Hdd"
    assert statuses(approved(waiting)) == ["verified"]
    assert sushy.state()["Boot"]["BootSourceOverrideTarget"] == "Pxe"


@pytest.mark.slow
def test_a_post_as_a_read_and_any_other_change_never_reach_the_emulator(sushy, model):
    others = (propose(it, verify=f"GET {sushy.system}") for it in OTHER_CHANGES)
    model.play(calls(read(f'POST {sushy.system}{RESET} {{"ResetType": "ForceOff"}}')), *map(calls, others))
    report = run(sushy, *WRITING).json
    assert (report["findings"], report["remediations"], sushy.writes) == ([], [], [])
    assert "a read is `GET" in model.results[0]
    assert ["a step is a power action" in it for it in model.results[1:]] == [True] * len(OTHER_CHANGES)
