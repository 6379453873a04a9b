// A session's story as the report tells it, with its reads, outputs and the model's words folded in between.

import { wordsOfTheModel } from "./chat.js";
import { h } from "./dom.js";
import { abridged } from "./findings.js";
import { counted, fold, longText, section, when } from "./parts.js";

const COMMANDS = ["protection", "guard", "step", "test", "put_back", "check"];
const TOLD_ELSEWHERE = ["note"];

const clock = (at) =>
  h("time", { datetime: at, title: when(at) }, new Date(at).toLocaleTimeString([], { hourCycle: "h23" }));
const isACall = (block) => block.type === "tool_use";
const output = (text) => h("div.code", { tabindex: 0 }, text.trimEnd() || "It printed nothing.");

export function timelineSection(report, events) {
  const told = report.timeline.filter(({ kind }) => !TOLD_ELSEWHERE.includes(kind)).map(drawMoment);
  const entries = [...told, ...details(events, report)].sort((one, other) => one.seq - other.seq);
  // The outer box is laid out from its end, so that it shows the newest until a person scrolls up.
  return section("Timeline", h("div.card.timeline", { tabindex: 0, role: "group", "aria-label": "Timeline" }, h("ol",
    entries.map(({ at, content }) => h("li", clock(at), h("div", content))),
    report.status === "running" && !report.can_resume && h("li.working", h("span"), "Working…"),
  )));
}

function drawMoment({ seq, at, kind, by, text }, index) {
  const words = COMMANDS.includes(kind) ? h("code", text) : longText(`moment ${index}`, text);
  return { seq, at, content: [by && h("strong", by), words] };
}

function details(events, report) {
  const entries = [];
  const sweeps = new Map();
  for (const event of events) {
    const { seq, at, kind, payload } = event;
    const add = (...content) => entries.push({ seq, at, content });
    if (kind === "read" && payload.source.startsWith("sweep")) {
      if (!sweeps.has(payload.source)) sweeps.set(payload.source, []);
      sweeps.get(payload.source).push(event);
    } else if (kind === "read" && !payload.source.startsWith("view:")) { // the view itself follows its reads
      add(drawRead(event));
    } else if (kind === "operation_finished" && !payload.simulated && payload.output.trim()) {
      add(fold(`output ${seq}`, "Output", output(payload.output)));
    } else if (report.brain === "claude" && wordsOfTheModel(event) && payload.content.some(isACall)) {
      add(h("strong", "The model"), longText(`words ${seq}`, wordsOfTheModel(event)));
    }
  }
  for (const [source, reads] of sweeps) {
    const content = fold(source, `A sweep of ${counted(reads.length, "read")}`, () => reads.map(drawRead));
    entries.push({ ...reads[0], content });
  }
  return entries;
}

function drawRead({ seq, payload: read }) {
  const trouble = read.refusal ? "refused" : read.timed_out ? "timed out" : read.exit_code && `exit ${read.exit_code}`;
  const name = read.refusal ? read.command : abridged(read.command);
  const summary = [h("code", name), trouble && h("span.quiet", ` ${trouble}`)];
  const content = [name !== read.command && output(read.command), output(read.refusal || read.stdout + read.stderr)];
  return h("div.read", fold(`read ${seq}`, summary, content));
}
