// Conveniences only: the page reads without them. Nothing here turns text into markup.
"use strict";
const root = document.documentElement;
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const claims = all(".claim");
root.classList.add("scripted");
for (const control of all("#theme, #filters")) control.hidden = false;

document.getElementById("theme").addEventListener("click", () => {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme || system) === "dark" ? "light" : "dark";
});

function filter() {
  const off = new Set(all("#filters input:not(:checked)").map((box) => box.value));
  for (const each of all("[data-status]")) {
    each.hidden = off.has(each.dataset.status) || off.has(each.dataset.severity);
  }
  const shown = claims.filter((claim) => !claim.hidden).length;
  const total = `${claims.length} claim${claims.length === 1 ? "" : "s"}`;
  document.getElementById("shown").textContent = shown < claims.length ? `${shown} of ${total}` : total;
}
document.getElementById("filters")?.addEventListener("change", filter);

function go(target) {
  const file = target.closest(".file");
  if (file) file.open = true;
  target.focus({ preventScroll: true });
  target.scrollIntoView();
}

function follow() {
  const claim = claims.find((each) => `#${each.id}` === location.hash);
  if (!claim) return;
  if (claim.hidden) {
    for (const box of all("#filters input")) box.checked = true;
    filter();
  }
  go(claim);
}
addEventListener("hashchange", follow);
follow();

addEventListener("keydown", (event) => {
  if (!["j", "k"].includes(event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
  const stops = (claims.length ? claims : all("#report > section, .turn > summary")).filter((x) => !x.hidden);
  const here = document.activeElement.closest(".claim") || document.activeElement;
  const side = event.key === "j" ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
  const next = stops.filter((stop) => here.compareDocumentPosition(stop) & side).at(event.key === "j" ? 0 : -1);
  if (!next) return;
  if (next.matches("section")) next.tabIndex = -1;
  event.preventDefault();
  go(next);
});

function fill(turn) {
  for (const link of all("a.shared", turn)) {
    link.replaceWith(document.getElementById(link.hash.slice(1)).textContent);
  }
}
for (const turn of all(".turn")) {
  // The toggle event comes a moment after the click, by when the links would have flashed by.
  for (const event of ["click", "toggle"]) turn.addEventListener(event, () => fill(turn));
  if (turn.open) fill(turn);
}
