// The journal's events as they arrive, with output folded away.

import { abridged, fill, h } from "./dom.js";

const fold = (summary, ...content) => h("details", h("summary", summary), content);
const output = (text) => h("div.code", text.trimEnd() || "It printed nothing.");
const proseOf = (blocks) => blocks.filter((it) => it.type === "text").map((it) => it.text).join("\n");

function drawRead(it) {
  const trouble = it.refusal ? "refused" : it.timed_out ? "timed out" : it.exit_code && `exit ${it.exit_code}`;
  return fold([h("code", it.refusal ? it.command : abridged(it.command)), trouble && h("span.quiet", ` ${trouble}`)], output(it.refusal || it.stdout + it.stderr));
}

const DRAW = {
  session_created: (it) => ["Started", `by ${it.operator}: ${it.authorization}`],
  connected: (it) => ["Connected", `to ${it.identity.hostname} as ${it.identity.user}`],
  read: (it) => ["Read", drawRead(it)],
  finding_recorded: (it) => ["Finding", it.finding.title],
  finding_disputed: (it) => ["Disputed", `${it.key}: ${it.dispute.reason}`],
  finding_dismissed: ({ acceptance }) => ["Dismissed", `${acceptance.key}, by ${acceptance.by}`],
  finding_dropped: (it) => ["Dropped", `${it.title}: ${it.reason}`],
  turn_taken: (it) => ["Triage", proseOf(it.content)],
  question_asked: (it) => ["Asked", it.question],
  said: (it) => [it.by, it.text.length > 300 ? fold(it.text, output(it.text)) : it.text],
  notice: (it) => ["Notice", it.text],
  noted: (it) => ["Note", `by ${it.by}: ${it.text}`],
  remediation_proposed: (it) => [it.advice_only ? "Advice" : "Proposed", it.remediation.title],
  remediation_decided: (it) => [it.approved ? "Approved" : "Rejected", `by ${it.by}${it.reason && `: ${it.reason}`}`],
  approval_withdrawn: (it) => ["Withdrawn", `by ${it.by}`],
  operation_started: (it) => [{ protection: "Protect", guard: "Guard", step: "Run", test: "Test", put_back: "Put back", check: "Check" }[it.role], h("code", it.what)],
  operation_finished: (it) => ["", !it.simulated && it.output.trim() && fold("Output", output(it.output))],
  remediation_settled: (it) => ["Result", `${it.status.replaceAll("_", " ")}. ${it.detail}`],
  session_ended: (it) => ["Ended", it.ending.replaceAll("_", " ")],
};

export class Timeline {
  element = h("ol.card.timeline", { tabIndex: 0, ariaLabel: "Timeline" });
  last = 0;
  #sweeps = new Map();

  add(events) {
    const { element } = this;
    const following = element.scrollTop + element.clientHeight >= element.scrollHeight - 40;
    for (const { seq, at, kind, payload } of events) {
      this.last = seq;
      if (kind === "read" && payload.source.startsWith("sweep")) this.#addToSweep(at, payload);
      else if (kind === "read" && payload.source.startsWith("view:")) continue; // the view itself follows
      else if (kind in DRAW) this.#append(at, ...DRAW[kind](payload));
    }
    if (following) element.scrollTop = element.scrollHeight;
  }

  #addToSweep(at, read) {
    if (!this.#sweeps.has(read.source)) this.#append(at, "Sweep", this.#sweeps.set(read.source, fold("")).get(read.source));
    const sweep = this.#sweeps.get(read.source);
    fill(sweep.firstChild, `${sweep.children.length} reads`);
    sweep.append(drawRead(read));
  }

  #append(at, label, content) {
    const time = new Date(at).toLocaleTimeString([], { hour12: false });
    if (content) this.element.append(h("li", h("span.label", label, h("time", time)), h("div", content)));
  }
}
