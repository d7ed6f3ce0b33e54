// What is known about a session: its usage, quota, previews and artifacts, and the evidence for its state.

import { get, sessionPath } from "./api.js";
import { fill, h, outsideLink, pairs } from "./dom.js";
import * as words from "./words.js";

const NEARLY_SPENT = 90;

function quota({ name, used_percent: used, resets_at: resets }, withReset) {
  const reset = resets && `resets ${words.moment(resets)}`;
  const meter = used !== null && h("span.meter", { "data-spent": used >= NEARLY_SPENT }, h("span"));
  if (meter) meter.firstChild.style.width = `${Math.min(used, 100)}%`;
  const figure = used === null ? "use not reported" : `${Math.round(used)}% used`;
  return h("span.quota", { title: reset }, name, meter, figure, withReset && reset && h("span.dim", {}, reset));
}

function artifact(record, { label, path }) {
  return h("a.chip", { href: sessionPath(record.id, "artifacts", label), download: true, title: path }, label, h("span.dim", {}, "↓"));
}

const previews = (record) => record.previews.map(({ url, label }) => outsideLink(url, label));
const artifacts = (record) => record.artifacts.map((each) => artifact(record, each));

/** The line that is always in view. */
export function glance(record) {
  const usage = words.usage(record.usage);
  return [previews(record), artifacts(record), record.quota.map((each) => quota(each, false)), usage && h("span.usage", {}, usage)];
}

export class Details {
  #facts = h("div");
  #evidence = h("pre.code");
  element = h("div.details", { tabindex: "0" }, this.#facts, h("h2.label", {}, "Why this state"), this.#evidence);
  #record;

  draw(record) {
    if (record === this.#record) return;
    this.#record = record;
    const some = (items) => items.length > 0 && h("div.chips", {}, items);
    const quoted = record.command.map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : JSON.stringify(word)));
    const facts = [
      ["Command", h("code", {}, quoted.join(" "))],
      ["Directory", h("code", {}, record.cwd)],
      ["Branch", record.workspace?.branch],
      ["Host", record.host],
      ["Lane", record.lane],
      ["Hooks", record.hooks],
      ["Started", words.moment(record.created)],
      ["Usage", words.usage(record.usage) || "not reported"],
      ["Quota", some(record.quota.map((each) => quota(each, true))) || "not reported"],
      ["Previews", some(previews(record))],
      ["Artifacts", some(artifacts(record))],
      ["Conversation", record.conversation],
      ["Id", record.id],
      ["Meta", some(Object.entries(record.meta).map(([key, value]) => h("span.chip", {}, `${key}=${value}`)))],
    ];
    fill(this.#facts, pairs(facts));
    get(sessionPath(record.id, "explain"))
      .then((lines) => lines.join("\n"), (failure) => failure.message)
      .then((text) => record === this.#record && fill(this.#evidence, text));
  }

  close() {}
}
