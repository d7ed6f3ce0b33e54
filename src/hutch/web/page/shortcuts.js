// Keys that move about the page. None of them answers a request or changes a session.

import { byId } from "./dom.js";
import { listed } from "./store.js";

const focus = (selector) => document.querySelector(selector)?.focus();

function step(by) {
  const rows = [...document.querySelectorAll("#side .row")].filter((row) => row.offsetParent);
  const from = rows.includes(document.activeElement) ? document.activeElement : rows.find((row) => row.ariaCurrent);
  rows[Math.max(rows.indexOf(from) + by, 0)]?.focus();
}

function next() {
  const record = listed().find((each) => each.needs && `#${each.id}` !== location.hash);
  if (record) location.hash = record.id;
}

const KEYS = {
  j: () => step(1),
  k: () => step(-1),
  n: next,
  i: () => (location.hash = ""),
  r: () => focus(".request"),
  p: () => focus(".prompt textarea"),
  t: () => focus(".xterm textarea"),
  "/": () => focus("#filter"),
  "?": () => byId("shortcuts").showModal(),
};

export function listenForKeys() {
  byId("help").addEventListener("click", KEYS["?"]);
  addEventListener("keydown", (event) => {
    const { target, key } = event;
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || target.closest(".xterm, dialog")) return;
    let action = target.matches("input, textarea") ? key === "Escape" && (() => byId("main").focus()) : KEYS[key];
    if (target.closest("#side") && (key === "ArrowDown" || key === "ArrowUp")) action = () => step(key === "ArrowUp" ? -1 : 1);
    if (target.id === "filter" && key === "Enter") action = () => document.querySelector("#list .row")?.click();
    if (!action) return;
    event.preventDefault();
    action();
  });
}
