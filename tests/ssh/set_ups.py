"""Ways in which people set up ssh and sshd. Each returns the lines of ssh_config that it adds."""

import os
import shutil
import sys

from tests.support.lab import run

GETS_IN, KEPT_OUT = [], []
PASS_THE_SOCKET = """
import socket, sys
connection = socket.create_connection((sys.argv[1], int(sys.argv[2])))
socket.send_fds(socket.socket(fileno=1), [b"x"], [connection.fileno()])
"""
# As sshpass does it.
TYPE_THE_PASSWORD = """
import fcntl, os, sys, termios
ours, theirs = os.openpty()
if not os.fork():
    os.setsid()
    fcntl.ioctl(theirs, termios.TIOCSCTTY)
    os.execvp(sys.argv[1], sys.argv[1:])
while b":" not in os.read(ours, 100):
    pass
os.write(ours, b"letmein99\\n")
os.wait()
"""


def gets_in(set_up):
    GETS_IN.append(set_up)
    return set_up


def kept_out(set_up):
    KEPT_OUT.append(set_up)
    return set_up


@gets_in
def a_key_and_a_known_host(site):
    return ""


@kept_out
def revoked_host_keys(site):
    return f"RevokedHostKeys {site.write('revoked', site.host_key())}"


@gets_in
def revoked_host_keys_of_others(site):
    return f"RevokedHostKeys {site.key('other')}.pub"


@kept_out
def revoked_host_keys_in_a_missing_file(site):
    return f"RevokedHostKeys {site.folder}/missing"


@kept_out
def pubkey_authentication_off(site):
    return "PubkeyAuthentication no"


@kept_out
def only_passwords_preferred(site):
    return "PreferredAuthentications password"


@gets_in
def a_password_preferred_to_the_key(site):
    return "PreferredAuthentications password,publickey"


@kept_out
def host_key_algorithms_that_the_server_lacks(site):
    return "HostKeyAlgorithms ecdsa-sha2-nistp521"


@kept_out
def ciphers_that_the_server_lacks(site):
    site.server += ["Ciphers aes128-ctr"]
    return "Ciphers aes256-ctr"


@kept_out
def a_bind_address_that_the_server_denies(site):
    site.server += ["DenyUsers *@127.0.0.2"]
    return "BindAddress 127.0.0.2"


@gets_in
def a_bind_address_that_the_server_needs(site):
    site.server += ["AllowUsers *@127.0.0.2"]
    return "BindAddress 127.0.0.2"


@kept_out
def an_unknown_host_and_strict_checking(site):
    site.known_hosts.write_text("")
    return "StrictHostKeyChecking yes"


@gets_in
def an_rsa_certificate_in_the_agent(site):
    site.add_to_agent(key := site.certified_key("-t", "rsa", "-b", "2048"))
    for path in site.folder.glob(f"{key.name}*"):
        path.unlink()
    return "IdentitiesOnly no"


@gets_in
def a_certificate_file_whose_key_is_in_the_agent(site):
    key = site.certified_key()
    shutil.move(f"{key}-cert.pub", site.folder / "certificate")
    site.add_to_agent(key)
    key.unlink()
    return f"IdentitiesOnly no\nCertificateFile {site.folder}/certificate"


@gets_in
def an_encrypted_key_in_the_agent_with_its_certificate_beside_it(site):
    key = site.certified_key()
    shutil.move(f"{key}-cert.pub", site.folder / "aside")
    site.add_to_agent(key)
    shutil.move(site.folder / "aside", f"{key}-cert.pub")
    run("ssh-keygen", "-p", "-a", "1", "-P", "", "-N", "open sesame", "-f", key)
    return f"IdentityFile {key}"


@gets_in
def an_identity_file_that_names_the_certificate(site):
    site.add_to_agent(key := site.certified_key())
    return f"IdentityFile {key}-cert.pub"


@gets_in
def a_server_with_only_curve25519(site):
    site.server += ["KexAlgorithms curve25519-sha256"]
    return ""


@gets_in
def a_server_with_only_sntrup761(site):
    site.server += ["KexAlgorithms sntrup761x25519-sha512@openssh.com"]
    return ""


@gets_in
def a_server_with_only_aes_gcm_and_umac(site):
    site.server += ["Ciphers aes256-gcm@openssh.com", "MACs umac-128-etm@openssh.com"]
    return ""


@gets_in
def a_server_with_only_chacha20_and_one_session(site):
    site.server += ["Ciphers chacha20-poly1305@openssh.com", "MaxSessions 1"]
    return ""


@gets_in
def an_old_server_that_the_user_allows(site):
    site.server += ["HostKeyAlgorithms ssh-rsa", "KexAlgorithms diffie-hellman-group14-sha1"]
    site.known_hosts.write_text(f"* {site.host_key('rsa')}")
    return "HostKeyAlgorithms +ssh-rsa\nKexAlgorithms +diffie-hellman-group14-sha1"


@gets_in
def a_known_hosts_command(site):
    return f"KnownHostsCommand /bin/cat {site.known_hosts}\nUserKnownHostsFile /dev/null"


@gets_in
def no_host_authentication_for_localhost(site):
    site.known_hosts.write_text("")
    return "NoHostAuthenticationForLocalhost yes"


@gets_in
def accept_new(site):
    site.known_hosts.write_text("")
    return "StrictHostKeyChecking accept-new"


@kept_out
def accept_new_and_a_changed_key(site):
    site.known_hosts.write_text(f"* {site.public(site.key('other'))}")
    return "StrictHostKeyChecking accept-new"


@gets_in
def no_checking_and_a_changed_key(site):
    site.known_hosts.write_text(f"* {site.public(site.key('other'))}")
    return "StrictHostKeyChecking no"


@gets_in
def a_host_certificate_beside_a_stale_line(site):
    authority, certificate = site.key("ca"), site.inside / "host-cert.pub"
    (site.inside / "host.pub").write_text(site.host_key())
    run("ssh-keygen", "-s", authority, "-I", "lab", "-h", "-n", "127.0.0.1", site.inside / "host.pub")
    site.server += [f"HostCertificate {site.as_seen_inside(certificate)}"]
    site.known_hosts.write_text(f"* {site.public(site.key('stale'))}\n@cert-authority * {site.public(authority)}")
    return ""


@gets_in
def a_proxy_that_passes_its_socket(site):
    return f"ProxyUseFdpass yes\nProxyCommand {sys.executable} {site.write('proxy.py', PASS_THE_SOCKET)} %h %p"


@gets_in
def a_proxy_that_types_a_password_into_its_own_ssh(site):
    site.lab.sh("echo ops:letmein99 | chpasswd")
    inner = f"ssh -F {site.lab.ssh_config} -oPubkeyAuthentication=no -W %h:%p ops@lab"
    return f"Host target\nProxyCommand {sys.executable} {site.write('typist.py', TYPE_THE_PASSWORD)} {inner}"


@gets_in
def a_jump_host_with_the_same_user(site):
    return "Host target\nProxyJump %r@lab"


@gets_in
def the_user_id_in_a_path(site):
    shutil.move(site.known_hosts, site.folder / f"known-{os.getuid()}")
    shutil.copy(site.lab.key, site.folder / f"key-{os.getuid()}")
    site.identity = f"{site.folder}/key-%i"
    return f"UserKnownHostsFile {site.folder}/known-%i"


@gets_in
def a_server_that_accepts_none(site):
    site.lab.sh("id guest || useradd -m -p '' guest")
    site.server += ["PermitEmptyPasswords yes"]
    return "User guest\nPubkeyAuthentication no"


@gets_in
def an_open_control_master(site):
    site.then_open_a_master = True
    return f"ControlPath {site.folder}/%p"


@gets_in
def a_control_path_that_nobody_listens_on(site):
    return f"ControlMaster auto\nControlPath {site.write('stale', '')}"
