// A session's report, to copy, download or print.

import { getText } from "./connection.js";
import { h } from "./dom.js";
import { action } from "./forms.js";
import { section } from "./parts.js";

export function reportSection({ session_id, target }) {
  const documentAs = (format) => getText(`sessions/${session_id}/report?format=${format}`, `text/${format}`);
  async function copy() {
    if (!navigator.clipboard) throw new Error("A browser copies only over HTTPS. Download the report instead.");
    await navigator.clipboard.writeText(await documentAs("markdown"));
    return "Copied, as Markdown.";
  }
  async function download(format, ending) {
    const href = URL.createObjectURL(new Blob([await documentAs(format)], { type: `text/${format}` }));
    Object.assign(document.createElement("a"), { href, download: `triage-${target}-${session_id}.${ending}` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }
  const tools = {
    "Copy": copy,
    "Print": async () => print(),
    "Download Markdown": () => download("markdown", "md"),
    "Download HTML": () => download("html", "html"),
  };
  const buttons = Object.entries(tools).map(([name, send]) => action(name, { name, send }));
  return h("div.tool", section("Report", h("div.card.tools", buttons)));
}
