// The list of sessions, and the form that starts one.

import { get, keep, post } from "./api.js";
import { badge, check, field, fill, form, h, region, section, when } from "./dom.js";

const PAGE = 50;

export async function sessionsPage(me, signal) {
  let limit = PAGE;
  const load = async () => list.show(await get(`sessions?limit=${limit + 1}`));
  function showMore() {
    limit += PAGE;
    return load();
  }
  const list = region("div", (sessions) => [
    draw(sessions.slice(0, limit)),
    sessions.length > limit && form("form", showMore, h("button", "Show older sessions")),
  ]);
  const trouble = h("p.problem", { role: "status" });
  keep(load, signal, (text) => fill(trouble, text));
  const side = me.role !== "viewer" && section("Look at a machine", startForm(await get("targets")));
  return [h("h1", "Sessions"), trouble, h("div.columns", list, h("aside", side))];
}

function draw(sessions) {
  const waits = (it) => it.status.startsWith("awaiting");
  const group = (title, some) => some.length > 0 && section(title, h("ul.card.rows", some.map(row)));
  if (!sessions.length) return section("Recent", h("p.card.quiet", "No sessions yet. The target “mock” is a safe first try."));
  return [group("Waiting for a person", sessions.filter(waits)), group("Recent", sessions.filter((it) => !waits(it)))];
}

const row = (it) =>
  h("li", h("a", { href: `#/sessions/${it.session_id}` },
    h("span.line", h("strong", it.target), it.status !== "running" && badge(it.only_read ? "only_a_read" : it.outcome), badge(it.status), it.dry_run && badge("dry_run")),
    (it.own_change || it.symptom) && h("span.headline", it.own_change ? `Own change: ${it.own_change}` : `“${it.symptom}”`),
    it.status !== "running" && h("span.headline", it.headline),
    it.started_at && h("span.quiet", `${when(it.started_at)} · ${it.started_by}`),
  ));

function startForm(targets) {
  const target = h("select", { name: "target" }, targets.map((it) => h("option", { value: it.name }, it.name)));
  const writing = check("writing", "Propose fixes for approval");
  target.onchange = () => {
    const allowed = targets[target.selectedIndex].capability === "EXECUTE_RW";
    Object.assign(writing.control, { disabled: !allowed, checked: allowed });
  };
  target.onchange();
  async function start({ writing, dry_run, ...typed }) {
    const report = await post("sessions", { ...typed, capability: writing ? "EXECUTE_RW" : "EXECUTE_RO", dry_run: Boolean(dry_run) });
    location.hash = `#/sessions/${report.session_id}`;
  }
  return form(
    "form.card",
    start,
    field("Target", target),
    field("Symptom (optional)", h("textarea", { name: "symptom", rows: 2, placeholder: "The shop gives 502" })),
    field("Authorization", h("input", { name: "authorization", required: true, placeholder: "I am on call; ticket 4711" })),
    writing,
    check("dry_run", "Dry run: only simulate changes"),
    h("button.primary", "Start"),
  );
}
