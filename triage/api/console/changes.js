// The approval card, and the card of a change that has been decided.

import { post } from "./api.js";
import { badge, check, facts, field, form, h, section } from "./dom.js";

function drawCard(rows) {
  const draw = (line) => h(`div.${line.tone}${line.exact ? ".exact" : ""}`, line.text);
  return facts(rows.map(({ label, lines }) => [label, h(lines.every((it) => it.exact) ? "div.code" : "div", lines.map(draw))]));
}

export function approvalCard(change, report, context) {
  return section(report.dry_run ? "Waiting for approval: it will only be simulated" : "Waiting for approval",
    h("article.card.approval",
      h("h3", change.title),
      drawCard(change.card),
      context.me.role === "approver" ? decisionForm(change, report, context) : h("p.quiet", "Only an approver can decide."),
      report.driver === "cli" && h("p.quiet", "It was started at a terminal, and goes on there with ", h("code", `triage resume ${report.session_id}`), "."),
      report.driver === "mcp" && h("p.quiet", "If its MCP client has gone, it goes on with ", h("code", `triage resume ${report.session_id}`), "."),
    ),
  );
}

function decisionForm(change, { target }, { path, refresh }) {
  async function decide(typed) {
    const body = { ...typed, digest: change.digest, accept_no_rollback: Boolean(typed.accept_no_rollback) };
    await post(`${path}/remediations/${change.id}/decision`, body);
    await refresh();
  }
  const element = form(
    "form.decision",
    decide,
    change.needs_confirmation && h("p", change.risk),
    change.needs_confirmation && check("accept_no_rollback", "I accept this, and that no automatic rollback takes it back.", { required: true }),
    change.destructive && field(`This is destructive. Type the host's name, ${target}`, h("input", { name: "confirm_host", required: true, autocapitalize: "none" })),
    h("div.buttons",
      h("input", { name: "reason", placeholder: "Reason (optional)", ariaLabel: "Reason (optional)" }),
      h("button", { name: "decision", value: "reject", formNoValidate: true }, "Reject"),
      h("button.primary", { name: "decision", value: "approve" }, `Approve on ${target}`),
    ),
  );
  // Enter in a field decides nothing.
  element.onkeydown = (event) => event.key !== "Enter" || event.target.tagName !== "INPUT";
  return element;
}

export function changeCard(change, { path, me, refresh }) {
  async function undo() {
    await post(`${path}/remediations/${change.id}/rollback`);
    await refresh();
    scrollTo({ top: 0 });
  }
  const state = change.only_looks && ["verified", "failed"].includes(change.status) ? "ran" : change.status;
  return h(`article.card.edged.${state}`,
    h("h3", badge(state), " ", change.title),
    h("p", change.detail),
    change.status === "advised" && !change.by_hand && h("p", "Nothing was changed. To apply it: ", h("code", `triage fix ${change.id}`)),
    h("details", { open: change.status === "advised" }, h("summary", "Steps and protection"), drawCard(change.card)),
    form("form.footer", undo,
      h("span.quiet", change.id, change.decided_by && ` · decided by ${change.decided_by}`),
      change.can_undo && me.role !== "viewer" && h("button", "Undo"),
    ),
  );
}
