"""Draws inventories and --limit patterns at random, with few names, so that they collide."""

import json
import shlex

import yaml

GROUPS = ["web", "db", "DB", "prod", "eu_west", "a1", "edge.net", "empty"]
HOSTS = [
    *("web1", "web2", "Web1", "db1", "prod1", "mail.example.org", "10.0.0.5", "fe80::1", "web[1:3]", "db[08:11:2]"),
    *("rack[a:c]-[1:2]", "n[:2]", "web2:2200", "app[1:2].example.org:2222", "[2001:db8::1]:2022", "10.0.1.[1:2]"),
]
VALUES = {
    "ansible_host": ["10.1.0.1", "alias.example.org", "gate.{{ zone }}", None],
    "ansible_ssh_host": ["10.2.0.2", "::1", None],
    "ansible_user": ["root", "ops", "{{ admin }}", "EXAMPLE\\jo", "", None],
    "ansible_ssh_user": ["deploy", "first last", "", None],
    "ansible_port": [22, "2201", 2202, None],
    "ansible_ssh_port": [2222, "22022", None],
    "ansible_private_key_file": ["/keys/short", "/keys/{{ admin }} key", None],
    "ansible_ssh_private_key_file": ["/keys/long#1", None],
    "ansible_become": [True, False, "y", "N", "t", "f", "On", "off", "YES", "no", 1, 0, "1", None],
    "triage_capability": ["EXECUTE_RO", "EXECUTE_RW", "ADVISE_ONLY"],
    "admin": ["alice", "bob"],
    "unrelated": ["a = b; c", 1.5, "{{ lookup('env', 'NOTHING') }}"],
}
DEFAULTS = {"zone": "lan", "admin": "admin"}


class Draw:
    def __init__(self, random, folder):
        self.random, self.folder = random, folder

    def inventory(self):
        """Writes one, and returns its path."""
        self._rank = self.random.sample(GROUPS, len(GROUPS))  # children come later in it, so there is no cycle
        place = self.folder / "inventory"
        is_folder = self.random.random() < 0.4
        names = self.some(["10-base", "20-more", "sub/hosts", "Zone"], 2, 3) if is_folder else ["hosts"]
        for number, name in enumerate(names):
            suffixes, write = self.random.choice([(["", ".ini"], self._ini), (["", ".yml", ".yaml"], self._yaml)])
            if self.random.random() < 0.15:
                suffixes, write = [".json"], lambda groups: json.dumps(self._tree(groups))
            path = place / f"{name}{self.random.choice(suffixes)}"
            self._save(path, write(self._groups(DEFAULTS if number == 0 else {})))
        for ignored in ("README.md", "hosts.bak", ".hidden", "site.retry", "old~"):
            self._save(place / ignored, "ignored1")
        for kind, entities in (("group_vars", ["all", "ungrouped", *GROUPS]), ("host_vars", HOSTS[:8])):
            for name in self.some(entities, 0, 4):
                forms = [[""], [".yml"], [".yaml"], [".json"], ["/b.yml", "/a", "/a.d/x.yml", "/c/d.yml", "/b.txt"]]
                for suffix in self.random.choice(forms):
                    dump = json.dumps if suffix == ".json" else yaml.safe_dump
                    self._save(place / kind / f"{name}{suffix}", dump(self._variables()))
        return place if is_folder else path

    def limit(self, hosts, ordered_groups):
        def pattern():
            subscript = self.random.choice(["[0]", "[-1]", "[1]", "[-2]", "[0:1]", "[1:]", "[1:0]", "[1-2]", "[2:9]"])
            kinds = [
                [*GROUPS, "all", "ungrouped", "*", "WEB", "nothing"],
                [name for name in hosts if ":" not in name] or ["all"],
                ["web*", "*1", "?b*", "*.org", "[wd]*", "10.0.*", "D*", "~web", "~(web|db)\\d+$", "~.*[12]"],
                [f"{group}{subscript}" for group in (*ordered_groups, "rack*", "*.org")],
            ]
            return self.random.choice(["", "", "", "&", "!"]) + self.random.choice(self.random.choice(kinds))

        patterns = [pattern() for _ in range(self.random.randint(1, 3))]
        if self.random.random() < 0.15:
            file = self.folder / f"limit{self.random.getrandbits(32)}"
            file.write_text("\n".join([patterns.pop(), self.random.choice(hosts), ""]))
            patterns.append(f"@{file}")
        if self.random.random() < 0.05:
            return self.random.choice(hosts)
        return self.random.choice([",", ":", " ", ", "]).join(patterns)

    def some(self, choices, least, most):
        return self.random.sample(list(choices), min(len(choices), self.random.randint(least, most)))

    def _variables(self):
        return {name: self.random.choice(VALUES[name]) for name in self.some(VALUES, 0, 3)}

    def _groups(self, defaults):
        names = ["all", *self.some(["ungrouped", *GROUPS], 2, 7)]
        groups = {}
        for name in self.random.sample(names, len(names)):
            below = self._rank[self._rank.index(name) + 1 :] if name in GROUPS else GROUPS * (name == "all")
            variables = self._variables() | (defaults if name == "all" else {})
            if self.random.random() < 0.3:
                variables["ansible_group_priority"] = self.random.choice([-1, 0, 2, "10"])
            hosts = self.some(HOSTS, int(name == "all"), 0 if name == "empty" else 3)
            groups[name] = {
                "hosts": {host: self._variables() for host in hosts},
                "vars": variables,
                "children": self.some([child for child in below if child in names], 0, 2),
            }
        return groups

    def _ini(self, groups):
        def spelt(value):
            is_bare = str(value).isalnum() and self.random.random() < 0.7
            return str(value) if is_bare or not isinstance(value, str) else repr(value)

        sections = []
        for name, group in groups.items():
            hosts = [
                " ".join(
                    [host, *(f"{key}={shlex.quote(spelt(value))}" for key, value in variables.items()), "# a note"]
                )
                for host, variables in group["hosts"].items()
            ]
            sections.append([f"[{name}]  # a note", "; another", *hosts])
            sections.append([f"[{name}:vars]", *(f"{key} = {spelt(value)}" for key, value in group["vars"].items())])
            sections.append([f"[{name}:children]", *group["children"]])
        sections = [lines for lines in sections if len(lines) > 1]
        self.random.shuffle(sections)
        return "\n\n".join(map("\n".join, sections))

    def _tree(self, groups):
        tree = {}
        for name, group in groups.items():
            parts = {
                "hosts": {host: variables or None for host, variables in group["hosts"].items()} or None,
                "vars": group["vars"],
                "children": dict.fromkeys(group["children"]),
                **({"description": "not a part"} if self.random.random() < 0.2 else {}),
            }
            tree[name] = {key: parts[key] for key in self.random.sample(list(parts), len(parts))}
        for name in self.some([name for name in groups if name != "all"], 0, 3):
            if parent := next((body for body in tree.values() if name in body["children"]), None):
                parent["children"][name] = tree.pop(name)
        return tree

    def _yaml(self, groups):
        shared = [self._variables(), self._variables()]
        for group in groups.values():
            for variables in (group["vars"], *group["hosts"].values()):
                if self.random.random() < 0.25:
                    variables["MERGE"] = self.random.choice([*shared, shared, shared[::-1]])
        style = self.random.choice([False, False, None, True])
        text = yaml.safe_dump(self._tree(groups), sort_keys=False, default_flow_style=style)
        return text.replace("MERGE", "<<").replace(": null", self.random.choice([": ", ": Null", ": ~", ": NULL"]))

    def _save(self, path, text):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, newline=self.random.choice(["\n", "\r\n"]))
