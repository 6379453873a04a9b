// The home page: what waits for a person, and then each host's current state, worst first.

import { recentOutcomes } from "./charts.js";
import { get } from "./connection.js";
import { h } from "./dom.js";
import { field, select } from "./forms.js";
import { ago, badge, capitalised, hostPath, inWords, prose, rows, section } from "./parts.js";
import { waitingSection } from "./sessions.js";
import { startButton, startForm } from "./start.js";
import { filter, state } from "./state.js";

const STANDINGS = ["emergency", "urgent", "unreachable", "routine", "not_looked_at", "self_care"];
const START = "Look at a machine";
const NO_HOSTS = "No host has been looked at yet. The target “mock” is a safe first try.";

export const homePage = {
  seconds: 2,
  title: ({ waiting }) => (waiting.length ? `(${waiting.length}) Hosts` : "Hosts"),

  async load({ data }, isAsked) {
    const [hosts, changes, questions, targets] = await Promise.all([
      get("hosts"),
      get("sessions?status=awaiting_approval"),
      get("sessions?status=awaiting_answer"),
      isAsked ? get("targets") : data.targets,
    ]);
    return { hosts, targets, waiting: [...questions, ...changes] };
  },

  draw: ({ hosts, waiting, targets }) => [
    h("div.line.spread", h("h1", "Hosts"), startButton(START)),
    h("div.columns", h("aside.first", startForm(START, targets)), h("div", waitingSection(waiting), drawHosts(hosts))),
  ],
};

/** A host that cannot be reached never passes for healthy, and one that was badly ill still shows as that. */
export function standingOf({ outcome, unreachable }) {
  if (unreachable && !["emergency", "urgent"].includes(outcome)) return "unreachable";
  return outcome ?? "not_looked_at";
}

function drawHosts(hosts) {
  if (!hosts.length) return section("Current state", h("p.card.quiet", NO_HOSTS));
  const { search = "", group, standing } = state.query;
  const words = search.toLowerCase().split(/\s+/);
  const textOf = (host) => [host.name, host.headline, ...host.groups].join(" ").toLowerCase();
  const matches = (host) => words.every((word) => textOf(host).includes(word));
  const found = hosts.filter((host) => matches(host) && (!group || host.groups.includes(group)));
  const shown = found.filter((host) => !standing || standingOf(host) === standing);
  return section("Current state",
    drawCounts(found),
    drawSearch([...new Set(hosts.flatMap((host) => host.groups))].sort()),
    shown.length ? rows("hosts", shown, drawRow, 50) : h("p.card.quiet", "No host matches."),
  );
}

function drawCounts(hosts) {
  const chosen = state.query.standing ?? "";
  return h("div.counts", { role: "group", "aria-label": "Hosts by state" }, ["", ...STANDINGS].map((standing) => {
    const count = hosts.filter((host) => !standing || standingOf(host) === standing).length;
    const onclick = () => filter({ standing: standing !== chosen && standing, hosts: null });
    return (count > 0 || standing === chosen || !standing) &&
      h(`button.${standing || "all"}`, { type: "button", onclick, "aria-pressed": String(standing === chosen) },
        h("strong", count.toLocaleString("en")), " ", capitalised(inWords(standing || "all")),
      );
  }));
}

function drawSearch(groups) {
  const { search = "", group } = state.query;
  const oninput = ({ target }) => filter({ search: target.value, hosts: null });
  const choices = [["", "All groups"], ...groups.map((name) => [name, name])];
  return h("div.filters", { role: "search" },
    field("Search", h("input", { type: "search", value: search, oninput, placeholder: "Name or fault" })),
    groups.length > 0 && field("Group", select(choices, group, (name) => filter({ group: name, hosts: null }))),
  );
}

function drawRow(host) {
  const others = host.open_findings > 1 && h("span.quiet", ` and ${host.open_findings - 1} more`);
  return h("li", { key: host.name }, h("a.host", { href: `#/${hostPath(host.name)}` },
    h("strong.name", host.name),
    h("span.standing", badge(standingOf(host))),
    h("span.headline",
      host.unreachable &&
        h("span.unreached", host.outcome ? "Cannot be reached. Before that: " : prose(host.unreachable)),
      host.outcome && [prose(host.headline), others],
    ),
    h("span.seen.quiet", recentOutcomes(host.recent), host.looked_at && ago(host.looked_at)),
  ));
}
