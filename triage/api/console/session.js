// One session: what waits for a person, the outcome, the findings, the changes and the timeline.

import { get, keep, post, stream } from "./api.js";
import { approvalCard, changeCard } from "./changes.js";
import { abridged, badge, facts, field, fill, form, h, region, section, when } from "./dom.js";
import { Timeline } from "./timeline.js";

const CATEGORIES = { hardware: "Hardware", software_fixable: "Software", needs_human: "Needs a person" };
const LINKS = { gave_advice: "gave the advice", took_advice: "took the advice", same_host: "same host, close in time" };

export async function sessionPage(id, me, signal) {
  const path = `sessions/${id}`;
  const context = { path, me, refresh };
  const heading = region("div", drawHeading);
  const waiting = region("div", ([change, report]) => change && approvalCard(change, report, context));
  const outcome = region("div", drawOutcome);
  const findings = region("div", (all) => all.length > 0 && section("Findings", all.map((it) => drawFinding(it, context))));
  const changes = region("div", (all) => all.length > 0 && section("Changes", all.map((it) => changeCard(it, context))));
  const gaps = region("div", drawGaps);
  const machine = region("div", (it) => Object.keys(it).length > 0 && section("The machine", h("div.card", facts(Object.entries(it)))));
  const related = region("div", drawRelated);
  const question = region("div", (text) => text && chatBox(text, context));
  const chat = region("div", (open) => open && chatBox(null, context));
  const trouble = h("p.problem", { role: "status" });
  const timeline = new Timeline();
  let newest = 0;

  async function refresh() {
    const turn = ++newest;
    const [report, remediations] = await Promise.all([get(path), get(`${path}/remediations`)]);
    if (turn !== newest || signal.aborted) return;
    const { target, dry_run, driver, session_id } = report;
    document.title = `${target} · Triage`;
    heading.show(report);
    waiting.show([remediations.find((it) => it.status === "pending"), { target, dry_run, driver, session_id }]);
    outcome.show(report);
    findings.show(report.findings);
    changes.show(remediations.filter((it) => it.status !== "pending").reverse());
    gaps.show([report.not_checked, report.not_applicable]);
    machine.show({ ...report.overview, ...Object.fromEntries(report.facts.map((it) => [it.topic, it.value])) });
    related.show(report.related_sessions);
    context.takesPhotos = target === "relay" && report.brain === "claude";
    const mayTalk = me.role !== "viewer" && driver === "service";
    question.show(mayTalk && report.question);
    chat.show(mayTalk && !report.question);
    timeline.element.ariaBusy = report.status === "running" || null;
  }

  await refresh();
  const follow = () =>
    stream(`${path}/events`, timeline.last, signal, (events) => {
      timeline.add(events);
      fill(trouble);
      return refresh();
    });
  keep(follow, signal, (text) => fill(trouble, text));
  const main = h("div", waiting, question, outcome, changes, findings, gaps);
  return [heading, trouble, h("div.columns", main, h("aside", section("Timeline", timeline.element), chat, related, machine))];
}

function drawHeading(report) {
  const mode = { EXECUTE_RW: "changes need approval", EXECUTE_RO: "read-only", ADVISE_ONLY: "advice only" }[report.capability];
  return [
    h("a.back", { href: "#/" }, "All sessions"),
    h("div.line", { role: "status" }, h("h1", report.target), report.status !== "running" && badge(report.outcome), badge(report.status), report.dry_run && badge("dry_run")),
    h("p.quiet", `${when(report.started_at)} · started by ${report.started_by} · ${report.model ?? report.brain} · ${mode}`),
    report.symptom && h("p.symptom", report.symptom),
  ];
}

function drawOutcome(report) {
  if (report.status === "running" && !report.findings.length) return section("Outcome", h("p.card.quiet", "Looking…"));
  const cost = report.usage.requests > 0 && report.usage.estimated_cost_usd;
  return section(report.status === "completed" ? "Outcome" : "Outcome so far", h(`div.card.edged.${report.outcome}`,
    h("h3", badge(report.outcome), " ", report.outcome_reason),
    facts([
      ["Do now", report.do_now],
      ["Avoid", report.would_worsen],
      [report.status === "failed" ? "It failed" : "Summary", report.summary],
      ["Cost", cost && `about $${cost.toFixed(2)}`],
    ]),
  ));
}

function drawFinding(it, context) {
  const state = it.resolved ? "resolved" : it.accepted?.dismissed ? "dismissed" : it.accepted ? "accepted" : it.level;
  return h(`article.card.edged.${state}`,
    h("h3", badge(state), " ", it.title),
    h("p", it.explanation.replace(`${it.title}.`, "")),
    h("details", { open: !it.resolved }, h("summary", "Evidence"), drawEvidence(it.evidence)),
    !it.resolved && it.advice && h("p", h("strong", "Advice: "), it.advice),
    it.dispute && drawDispute(it, context),
    h("p.quiet", `${CATEGORIES[it.category]} · ${it.key} · from the ${it.source}`),
  );
}

function drawRelated(sessions) {
  return sessions.length > 0 && section("Related sessions", h("div.card", sessions.map((other) =>
    h("p", h("a", { href: `#/sessions/${other.session_id}` }, other.about), h("span.quiet", ` · ${LINKS[other.link]}`)),
  )));
}

function drawEvidence(pieces) {
  return h("div.code", [...Map.groupBy(pieces, (evidence) => evidence.command)].map(([command, some]) => [
    h("div.quiet", `$ ${abridged(command)}`),
    some.map((evidence) => h("div", evidence.quote)),
  ]));
}

function drawDispute({ key, level, dispute, accepted, resolved }, { path, me, refresh }) {
  async function dismiss({ reason }) {
    await post(`${path}/dismissals`, { key, reason });
    await refresh();
  }
  return [
    h("p", h("strong", "The model disputes this: "), dispute.reason),
    drawEvidence(dispute.evidence),
    accepted?.dismissed && h("p", h("strong", `Dismissed by ${accepted.by}: `), accepted.reason),
    !accepted && !resolved && me.role === "approver" && form("form.decision", dismiss, h("div.buttons",
      level === "emergency" && h("input", { name: "reason", required: true, placeholder: "Your own reason", ariaLabel: "Your own reason" }),
      h("button", "Agree, and dismiss the finding"),
    )),
  ];
}

function drawGaps([unchecked, inapplicable]) {
  const list = (gaps) => facts(gaps.map((it) => [it.check, it.accepted ? `${it.reason} Accepted by ${it.accepted.by}: ${it.accepted.reason}` : it.reason]));
  return unchecked.length + inapplicable.length > 0 && section("Not checked", h("div.card",
    unchecked.length ? list(unchecked) : h("p", "Every check that applies was answered."),
    inapplicable.length > 0 && h("details", h("summary", `${inapplicable.length} not applicable`), list(inapplicable)),
  ));
}

/** As base64, and small enough for a request. Drawing it afresh also drops its metadata. */
async function scaled(file) {
  const image = await createImageBitmap(file).catch(() => Promise.reject(new Error("That file is not a picture.")));
  for (let scale = Math.min(1, 2000 / Math.max(image.width, image.height)); ; scale *= 0.8) {
    const canvas = h("canvas", { width: image.width * scale, height: image.height * scale });
    canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
    const data = canvas.toDataURL("image/jpeg", 0.8).split(",")[1];
    if (data.length < 900_000) return data;
  }
}

function chatBox(question, { path, refresh, takesPhotos }) {
  async function send({ text, photo }, element) {
    await post(`${path}/messages`, { text, photo: photo?.size ? await scaled(photo) : null });
    element.reset();
    await refresh();
  }
  return section(question ? "Question" : "Chat", form(
    question ? "form.card.edged.awaiting_answer" : "form.card",
    send,
    question && h("p.question", question),
    field(question ? "Your answer" : "Ask a follow-up question", h("textarea", { name: "text", rows: 2, required: true })),
    takesPhotos && field("Photo (optional)", h("input", { name: "photo", type: "file", accept: "image/*" })),
    h(question ? "button.primary" : "button", "Send"),
  ));
}
