// What people and Triage say to each other in a session, and the notes that people add.

import { post } from "./connection.js";
import { h } from "./dom.js";
import { field, form } from "./forms.js";
import { ago, longText, mayAct, prose, section } from "./parts.js";
import { state } from "./state.js";

const LONGEST_PHOTO = 900_000; // as base64, within the limit of a request
const NUMBERED_CHOICES = /\n *1[.)] .*(\n+ *\d+[.)] .*)+$/; // the lines that end a question

/** An answer names its question, so that it cannot land on the next if someone else was quicker. */
function say(report, text, photo) {
  const answers = report.question && report.timeline.findLast(({ kind }) => kind === "question").seq;
  return post(`sessions/${report.session_id}/messages`, { text, photo, answers });
}

/** An answer and a follow-up share a draft and an id, so that text and focus survive when one replaces the other. */
function messageForm(report, label) {
  async function send({ text }, { elements: { photo } }) {
    const file = photo?.files[0];
    await say(report, text, file && (await scaled(file)));
    if (photo) photo.value = "";
  }
  return form("form", { name: "message", send }, (fields) => [
    fields.text(label, "text", { id: "message", tag: "textarea", rows: 2, required: true }),
    report.takes_photos && field("Photo (optional)", h("input", { name: "photo", type: "file", accept: "image/*" })),
    h(report.question && !report.choices.length ? "button.primary" : "button", "Send"),
  ]);
}

export function questionSection(report) {
  const { question, choices } = report;
  const card = (...content) => section("Question", h("div.card.edged.awaiting_answer", content));
  if (!mayAct() || !report.can_talk) return card(h("p.question", prose(question)));
  const asked = choices.length ? question.trimEnd().replace(NUMBERED_CHOICES, "") : question;
  const send = (_values, _form, button) => say(report, button.value);
  return card(
    h("p.question", { role: "status" }, prose(asked)),
    form("form", { name: "choice", send }, () =>
      h("div.choices", { key: question }, choices.map((choice) => h("button", { value: choice }, prose(choice)))),
    ),
    messageForm(report, "Your answer"),
  );
}

/** The last follow-up and its answer stand right above the box. The timeline has the earlier ones. */
export function chatSection(report, events) {
  if (!mayAct() || !report.can_talk || report.question) return null;
  const isForTriage = (said) => !said.in_passing || said.reply || said.for_the_model;
  const asked = events.findLast(({ kind, payload }) => kind === "said" && isForTriage(payload));
  const lastWords = () => events.filter(({ seq }) => seq > asked.seq).map(wordsOfTheModel).filter(Boolean).at(-1);
  const reply = report.is_answering ? "Answering…" : report.reply;
  const answer = asked && (reply || (report.brain === "claude" && lastWords()));
  return section("Chat", h("div.card.chat",
    h("div.exchange", { role: "log" },
      answer && [h("div.quiet", longText("asked", asked.payload.text)), h("p", prose(answer))],
    ),
    messageForm(report, "Ask a follow-up question"),
  ));
}

export const wordsOfTheModel = ({ kind, payload }) =>
  kind === "turn_taken" && payload.content.filter(({ type }) => type === "text").map(({ text }) => text).join("\n");

export function notesSection({ session_id, notes, reply }) {
  const isOpen = mayAct() && !state.isPrinting;
  async function send({ text }) {
    const answered = await post(`sessions/${session_id}/notes`, { text });
    return answered.reply !== reply && answered.reply; // the safety advice, if the note speaks of danger
  }
  return (isOpen || notes.length > 0) && section("Notes", h("div.card",
    notes.map(({ seq, by, at, text }) =>
      h("div.note", h("div.quiet", `${by} · `, ago(at)), longText(`note ${seq}`, text)),
    ),
    isOpen && form("form", { name: "note", send }, (fields) => [
      fields.text("A note for the record", "text", { tag: "textarea", rows: 2, required: true }),
      h("button", "Add note"),
    ]),
  ));
}

/** As base64, and small enough for a request. Drawing it afresh also drops its metadata. */
async function scaled(file) {
  const image = await createImageBitmap(file).catch(() => Promise.reject(new Error("That file is not a picture.")));
  for (let scale = Math.min(1, 2000 / Math.max(image.width, image.height)); ; scale *= 0.8) {
    const size = { width: image.width * scale, height: image.height * scale };
    const canvas = Object.assign(document.createElement("canvas"), size);
    canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
    const data = canvas.toDataURL("image/jpeg", 0.8).split(",")[1];
    if (data.length < LONGEST_PHOTO) return data;
  }
}
