// Filters, navigation and copying. The page can be read without this, and no text here becomes markup.
// The address holds the place and the filters, as in #C4&hide=minor,withdrawn&file=pay.py
"use strict";
const root = document.documentElement;
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const byId = (id) => document.getElementById(id);
const boxes = all("#filters input");
const fileChoice = document.querySelector("#filters select");
const findings = all("#index a").map((link) => {
  const anchor = byId(link.hash.slice(1));
  return { id: anchor.id, link, row: link.parentElement, anchor, card: anchor.querySelector(".claim") };
});
const findingNamed = (id) => findings.find((finding) => finding.id === id.toUpperCase());
let lastVisited;

root.classList.add("scripted");
for (const control of all("#theme, #show-filters, .copy")) control.hidden = false;

byId("theme").addEventListener("click", () => {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme || system) === "dark" ? "light" : "dark";
});

// Filters

const unchecked = () => boxes.filter((box) => !box.checked).map((box) => box.value);
const copyButtonsShown = () => findings.flatMap(({ card }) => (card.hidden ? [] : all(".copy", card)));

function applyFilters() {
  if (!findings.length) return;
  const hidden = unchecked();
  const file = fileChoice.value;
  for (const item of all("[data-file]")) {
    const { status, severity, age } = item.dataset;
    const inOtherFile = file !== "" && item.dataset.file !== file;
    item.hidden = inOtherFile || [status, severity, age].some((value) => hidden.includes(value));
  }
  // A finding in a renamed file may carry the file's old name.
  for (const diff of all(".file:has(.claim:not([hidden]))")) diff.hidden = false;
  for (const group of all("#index section, #elsewhere, #fixed, #suggestions")) {
    group.hidden = !group.querySelector("[data-file]:not([hidden])");
  }
  const filteredOut = findings.filter(({ row }) => row.hidden).length;
  byId("shown").textContent = filteredOut ? `${filteredOut} hidden` : "";
  const open = copyButtonsShown().length;
  byId("copy-all").hidden = !open;
  byId("copy-all").textContent = `Copy ${open} for an agent`;
}

function setFilters(parameters) {
  const hidden = (parameters.get("hide") ?? "").split(",");
  for (const box of boxes) box.checked = !hidden.includes(box.value);
  if (fileChoice) {
    fileChoice.value = parameters.get("file") ?? "";
    if (fileChoice.selectedIndex < 0) fileChoice.value = "";
  }
  applyFilters();
}

function showFilters(shown) {
  byId("filters").hidden = !shown;
  byId("show-filters").setAttribute("aria-expanded", shown);
}

if (findings.length) {
  showFilters(matchMedia("(min-width: 44rem)").matches);
  byId("show-filters").addEventListener("click", () => showFilters(byId("filters").hidden));
  byId("filters").addEventListener("change", () => {
    applyFilters();
    const place = placeInAddress();
    history.replaceState(null, "", addressOf(!place || findingNamed(place)?.row.hidden ? "findings" : place));
  });
}

// Navigation

const placeInAddress = () => location.hash.slice(1).split("&")[0];

function addressOf(place) {
  const hide = unchecked().join(",");
  const file = encodeURIComponent(fileChoice?.value ?? "");
  return `#${place}${hide && `&hide=${hide}`}${file && `&file=${file}`}`;
}

function show(place) {
  const finding = findingNamed(place);
  if (finding) {
    lastVisited = finding;
    const file = finding.card.closest(".file");
    if (file) {
      file.open = true;
      // The file's name stays on top of its lines, and a long one wraps.
      file.style.setProperty("--file-header", `${file.firstElementChild.offsetHeight + 12}px`);
    }
    finding.card.focus({ preventScroll: true });
    finding.anchor.scrollIntoView();
  } else if (place === "findings" && lastVisited && !lastVisited.row.hidden) {
    lastVisited.link.focus({ preventScroll: true });
    lastVisited.link.scrollIntoView({ block: "center" });
  } else {
    byId(place)?.scrollIntoView();
  }
}

// The history entry before a finding is always the list, however many findings were visited since.
function visit(place) {
  const atFinding = findingNamed(placeInAddress());
  const toFinding = findingNamed(place);
  if (toFinding && !atFinding) history.replaceState(null, "", addressOf("findings"));
  history[toFinding && atFinding ? "replaceState" : "pushState"](null, "", addressOf(place));
  show(place);
}

function followAddress() {
  const place = placeInAddress();
  setFilters(new URLSearchParams(location.hash.slice(1)));
  if (findingNamed(place)?.row.hidden) {
    setFilters(new URLSearchParams());
    history.replaceState(null, "", addressOf(place));
  }
  show(place);
}
// Both wait for the browser's own scrolling, which would otherwise undo this.
addEventListener("load", followAddress);
addEventListener("popstate", () => setTimeout(followAddress));

const hasModifier = (event) => event.ctrlKey || event.metaKey || event.altKey || event.shiftKey;

addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (!link || !findings.length || hasModifier(event)) return;
  event.preventDefault();
  visit(link.hash.slice(1));
});

function isOnScreen(element) {
  const { top, bottom } = element.getBoundingClientRect();
  const underHeaders = parseFloat(getComputedStyle(root).scrollPaddingTop) * 2;
  return element.checkVisibility() && bottom > underHeaders && top < innerHeight;
}

// The finding that has the focus, unless the reader has scrolled away from it. None at the list itself.
function currentFinding() {
  const focused = findings.find(({ row, card }) =>
    [row, card].some((element) => element.contains(document.activeElement) && isOnScreen(element)),
  );
  if (focused || byId("index").getBoundingClientRect().bottom > innerHeight / 4) return focused;
  const topmost = all(".claim").find(isOnScreen);
  return findings.find(({ card }) => card === topmost) ?? lastVisited;
}

function stepThroughFindings(forward) {
  const at = findings.indexOf(currentFinding());
  const ahead = forward ? findings.slice(at + 1) : findings.slice(0, Math.max(at, 0)).reverse();
  const next = ahead.find(({ row }) => !row.hidden);
  if (next) visit(next.id);
}

function stepThroughSections(forward) {
  const side = forward ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
  const next = all("#report > section, .turn > summary")
    .filter((stop) => document.activeElement.compareDocumentPosition(stop) & side)
    .at(forward ? 0 : -1);
  if (!next) return;
  if (next.matches("section")) next.tabIndex = -1;
  next.focus({ preventScroll: true });
  next.scrollIntoView();
}

addEventListener("keydown", (event) => {
  if (!["j", "k"].includes(event.key) || hasModifier(event) || event.target.closest("dialog")) return;
  event.preventDefault();
  (findings.length ? stepThroughFindings : stepThroughSections)(event.key === "j");
});

// Copying

async function copy(pressed, buttons) {
  const text = [byId("copy-all").dataset.preface, ...buttons.map((button) => button.dataset.text)].join("\n\n");
  try {
    await navigator.clipboard.writeText(text);
    pressed.classList.add("copied");
    setTimeout(() => pressed.classList.remove("copied"), 2000);
  } catch {
    // A page that is served over plain HTTP, or in a frame, may not use the clipboard.
    const field = byId("copy-by-hand").querySelector("textarea");
    field.value = text;
    byId("copy-by-hand").showModal();
    field.select();
  }
}
for (const button of all(".copy")) button.addEventListener("click", () => copy(button, [button]));
byId("copy-all")?.addEventListener("click", (event) => copy(event.target, copyButtonsShown()));

// Transcript

function fillSharedText(turn) {
  for (const link of all("a.shared", turn)) link.replaceWith(byId(link.hash.slice(1)).textContent);
}
for (const turn of all(".turn")) {
  // The toggle event comes a moment after the click, by when the links would have flashed by.
  for (const event of ["click", "toggle"]) turn.addEventListener(event, () => fillSharedText(turn));
  if (turn.open) fillSharedText(turn);
}
