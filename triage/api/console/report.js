// A session's report, to copy, download or print.

import { getText } from "./connection.js";
import { h } from "./dom.js";
import { form } from "./forms.js";
import { section } from "./parts.js";

export function reportSection({ session_id, target }) {
  const documentAs = (format) => getText(`sessions/${session_id}/report?format=${format}`);
  async function copy() {
    if (!navigator.clipboard) throw new Error("A browser copies only on a page that came over HTTPS. Download the report instead.");
    await navigator.clipboard.writeText(await documentAs("markdown"));
    return "The report is on the clipboard, as Markdown.";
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
  const send = (_values, _element, button) => tools[button.value]();
  return h("div.tool", section("Report", form("form.card", { name: "report", send }, () =>
    h("div.tools", Object.keys(tools).map((name) => h("button", { value: name }, name))),
  )));
}
