"""Where on the way to a file an account is stopped."""

import posixpath
import re
from dataclasses import dataclass

from triage.checks.reading import Reading, read, read_all
from triage.checks.services.cause import Step, cite, command, is_plain, run
from triage.core.events import Read
from triage.core.models import Evidence, Verification

_STEP = re.compile(r" *+([-a-z][-rwxsStT]{9}) ++(\S++) ++(\S++)( ++)(.+)")


@dataclass(frozen=True)
class Account:
    name: str
    groups: tuple[str, ...]  # its own comes first


@dataclass(frozen=True)
class Node:
    path: str
    mode: str
    owner: str
    group: str
    evidence: tuple[Evidence, ...]

    def class_of(self, account: Account) -> str:
        return "u" if account.name == self.owner else "g" if self.group in account.groups else "o"

    def grants(self, whom: str, rights: str) -> bool:
        start = 1 + 3 * "ugo".index(whom)
        return set(rights) <= set(re.sub("[st]", "x", self.mode[start : start + 3]))


@dataclass(frozen=True)
class Barrier:
    node: Node
    account: Account
    rights: str
    acl: str = ""  # the entry that denies, if it is not the mode

    def __str__(self) -> str:
        verb = "write to" if "w" in self.rights else "read" if "r" in self.rights else "enter"
        how = f"ACL {self.acl}" if self.acl else f"{self.node.mode} {self.node.owner}:{self.node.group}"
        return f"{self.account.name} may not {verb} {self.node.path} ({how})"

    def lifted(self, *, public: bool) -> list[Step]:
        """Only what the site publishes anyway is opened to every account."""
        node, whom = self.node, self.node.class_of(self.account)
        if self.acl:
            return [run("setfacl", "-x", f"u:{self.account.name}", node.path)]
        if whom != "o" or (public and not (node.group == "root" and node.grants("g", self.rights))):
            return [run("chmod", f"{whom}+{self.rights}", node.path)]
        if node.group not in ("root", node.owner):  # another group has it, and would lose it
            return [run("setfacl", "-m", f"u:{self.account.name}:{self.rights}", node.path)]
        if self.rights == "x" or (public and node.grants("g", "w")):
            return [run("chmod", f"o+{self.rights}", node.path)]
        widen = [] if node.grants("g", self.rights) else [run("chmod", f"g+{self.rights}", node.path)]
        return [run("chgrp", self.account.groups[0], node.path), *widen]

    @property
    def is_changed(self) -> Verification:
        node = self.node
        if self.acl:
            entry = command("getfacl", "-p", node.path) + " | " + command("grep", "-xF", self.acl)
            return Verification(command=f"{entry} | wc -l", compare="=", expect="0")
        as_it_is = command("grep", "-vxF", "-e", f"{node.mode} {node.owner} {node.group}")
        return Verification(command=f"{command('stat', '-c', '%A %U %G', node.path)} | {as_it_is}")


@dataclass(frozen=True)
class Walk:
    """What `namei` met on the way to a path."""

    nodes: list[Node]
    missing: str  # the first part that does not exist
    evidence: tuple[Evidence, ...]
    whole: bool
    links: list[str]  # each as `name -> target`

    def barriers(self, account: Account, rights: str) -> list[Barrier]:
        wanted = {node.path: (node, "x") for node in self.nodes if node.mode[0] == "d"}
        if self.whole:
            wanted[self.nodes[-1].path] = self.nodes[-1], rights
        return [
            Barrier(node, account, needed)
            for node, needed in wanted.values()
            if account.name != "root" and not node.grants(node.class_of(account), needed)
        ]


def parse_walk(output: Read) -> Walk:
    nodes: list[Node] = []
    links: list[str] = []
    folder = "/"
    for line in output.stdout.splitlines()[1:]:
        if step := _STEP.fullmatch(line):
            if step[1][0] == "l":  # the parts of its target follow
                links.append(step[5])
            else:
                folder = posixpath.normpath(posixpath.join(folder, step[5]))
                nodes.append(Node(folder, step[1], step[2], step[3], cite(output, line)))
        elif lost := re.fullmatch(r" ++(.+) - No such file or directory", line):
            return Walk(nodes, posixpath.join(folder, lost[1]), cite(output, line), False, links)
    return Walk(nodes, "", (), output.ok and bool(nodes), links)


def walk(path: str) -> Reading[Walk]:
    return parse_walk((yield from read(command("namei", "-l", path), timeout=3)))


def account(name: str) -> Reading[Account | None]:
    if not re.fullmatch(r"\w[\w.-]*", name):
        return None
    groups = yield from read(command("id", "-Gn", name))
    return Account(name, tuple(groups.stdout.split())) if groups.ok and groups.stdout.split() else None


def confirmed(way: Walk, user: Account, rights: str, *, denied: bool = False) -> Reading[list[Barrier]]:
    """The barriers, allowing for ACLs. `denied`: access is known to fail, so an ACL may be what stops it."""
    barriers = way.barriers(user, rights)
    paths = [it.path for it in way.nodes]
    if not (barriers or denied) or not paths or not all(it == "/" or is_plain(it) for it in paths):
        return []
    listing, acls = yield from read_all(command("ls", "-ld", *paths), command("getfacl", "-p", *paths))
    extended = {line[line.find(" /") + 1 :] for line in listing.stdout.splitlines() if line[10:11] == "+"}
    entries = dict(re.findall(r"^# file: (.+)\n((?>(?:.+\n)+))", acls.stdout, re.MULTILINE))
    named = "|".join(map(re.escape, (f"user:{user.name}", *(f"group:{it}" for it in user.groups))))
    barriers = [
        it
        for it in barriers
        if it.node.path not in extended
        or (acls.ok and not re.search(rf"(?m)^(?:{named}):", entries.get(it.node.path, "")))
    ]
    entry = f"user:{user.name}:---"
    for node in way.nodes:
        if entry in entries.get(node.path, "").split():
            barriers.append(
                Barrier(Node(node.path, node.mode, node.owner, node.group, cite(acls, entry)), user, rights, entry)
            )
    return barriers
