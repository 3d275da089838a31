// Filters the evidence. The filters live in the address, so a view can be shared, and Back works.

const FILTER_WORDS = {
  question: "the question",
  event: "the event",
  category: "in the category",
  asker: "asked by",
  model: "answers of",
  opponent: "against",
  fault: "with the fault",
  criterion: "by the criterion",
  by: "where",
  value: "is",
  judge: "judged by",
  peer: "or by",
  mode: "in the mode",
  slot: "shown in slot",
  text: "containing",
};
const BIAS_WORDS = {
  self: "on the judge's own answers",
  lab: "on the judge's own lab",
  position: "in a shuffled order",
  name: "on other models' answers",
  peer: "blind, on other models' answers",
};
const MOST_UNFOLDED = 3;
let filters = {};

const grouped = (number) => number.toLocaleString("en");

/** With `unfold`, open the first match as far as what was asked for. */
function applyFilters(unfold) {
  const section = document.getElementById("evidence");
  if (!section) return;
  const { total, paged, cut, alike, atOnce } = specOf(section);
  const values = { ...filters, slice: filters.by && String(new URLSearchParams({ by: filters.by, value: filters.value })) };
  for (const field of section.querySelector("#filters").elements) {
    if (field.value !== (values[field.name] ?? "")) field.value = values[field.name] ?? "";
    if (["opponent", "criterion"].includes(field.name)) field.parentElement.hidden = !filters.model && !field.value;
  }
  const said = described();
  const status = section.querySelector("#found span");
  section.querySelector("#found a").hidden = !said;
  repeatFigure(filters);
  // The server chose these questions, and has yet to answer for other filters.
  const busy = Boolean(paged) && queryOf({ page: 1, ...paged.search }) !== queryOf({ page: 1, ...filters });
  section.ariaBusy = busy;
  if (busy) return void (status.textContent = "Searching the whole log…");

  const { sought, holds } = seeker(filters, alike);
  const cards = (section.cardsInLogOrder ??= [...section.querySelectorAll(".question-view")]);
  // What the server found may lie in a part that was cut, and is shown all the same.
  const unseen = (card) => paged && { card, folds: [], marks: [], battles: [] };
  const matches = cards.map((card) => filterCard(card, filters, holds) ?? unseen(card)).filter(Boolean);
  const pages = paged?.pages ?? Math.max(Math.ceil(matches.length / atOnce), 1);
  const page = paged?.page ?? Math.min(Math.max(parseInt(filters.page) || 1, 1), pages);
  const shown = paged ? matches : worstFirst(matches, filters).slice((page - 1) * atOnce, page * atOnce);
  const standing = [...section.querySelectorAll(".question-view")].filter((card) => shown.some((match) => match.card === card));
  // Moving a card would take the focus from it.
  if (shown.some(({ card }, at) => card !== standing[at])) section.querySelector("#pages").before(...shown.map(({ card }) => card));
  const visible = new Set(shown.map(({ card }) => card));
  for (const card of cards) card.hidden = !visible.has(card);
  for (const match of shown) {
    showFigure(match, filters);
    arrange(match);
    if (unfold) unfoldMatch(match, Boolean(said), holds);
    if (unfold) match.card.open = Boolean(said) && match === shown[0];
  }
  const counts = cut ? `${tallied(tally(matches), tallyInFile(cards))} in this file` : tallied(paged?.found ?? tally(matches), total);
  status.textContent = `${counts}${said && ": "}${said}.${order()}`;
  showPages(section.querySelector("#pages"), page, pages);
  showUnfolded(section);
  if (!unfold) return;
  onceFiltered?.();
  onceFiltered = null;
}

function order() {
  if (!filters.model || filters.question || filters.event) return "";
  return filters.opponent ? " Furthest behind first." : " Worst first.";
}

/** Set two models side by side, mark the event that was linked to, and keep the models in the card's link. */
function arrange({ card, folds }) {
  const { model, opponent, criterion, event } = filters;
  card.querySelector(".answers").classList.toggle("paired", Boolean(model && opponent));
  for (const fold of folds) fold.classList.toggle("rival", fold.dataset.key === opponent);
  for (const marked of card.querySelectorAll(".linked")) marked.classList.remove("linked");
  for (const link of event ? card.querySelectorAll(".seq:not([hidden] *)") : []) {
    if (link.textContent === `#${event}`) link.closest("li, .given, .failure")?.classList.add("linked");
  }
  const kept = Object.entries({ question: card.dataset.key, model, opponent, criterion }).filter(([, value]) => value);
  card.querySelector(".permalink")?.setAttribute("href", `#evidence?${new URLSearchParams(kept)}`);
}

function described() {
  const said = Object.entries(FILTER_WORDS).filter(([name]) => filters[name]).map(([name, words]) => `${words} “${filters[name]}”`);
  if (Object.hasOwn(BIAS_WORDS, filters.bias ?? "")) said.push(BIAS_WORDS[filters.bias]);
  if (filters.kind) said.push(`only ${filters.kind}`);
  return said.join(", ");
}

function tally(matches) {
  const unasked = matches.filter(({ card }) => card.matches("[data-unasked]"));
  return { questions: matches.length - unasked.length, unasked: d3.sum(unasked, (each) => each.marks.length + each.battles.length) };
}

const tallyInFile = (cards) => tally(cards.map((card) => ({ card, marks: card.querySelectorAll("[data-mode]"), battles: [] })));

function tallied(found, total) {
  const nouns = { questions: document.getElementById("audit") ? "targets" : "questions", unasked: "judgments without a question" };
  const parts = Object.keys(nouns).filter((name) => total[name]).map((name) => `${grouped(found[name])} of ${grouped(total[name])} ${nouns[name]}`);
  return parts.join(" and ") || "No questions";
}

function showPages(nav, page, pages) {
  const [previous, place, next] = nav.children;
  nav.hidden = pages === 1;
  place.textContent = `Page ${grouped(page)} of ${grouped(pages)}`;
  for (const [link, to] of [[previous, page - 1], [next, page + 1]]) {
    if (to >= 1 && to <= pages) link.href = `#evidence?${new URLSearchParams({ ...filters, page: to })}`;
    else link.removeAttribute("href");
  }
}

function unfoldMatch({ card, folds, battles, inQuestion }, filtered, holds) {
  // Two models that met are read side by side, in their battle.
  if (filters.opponent && battles.length) folds = [];
  const few = folds.length <= MOST_UNFOLDED || filters.model || (filters.event && !inQuestion);
  for (const fold of card.querySelectorAll(".answer")) {
    fold.open = filtered && folds.includes(fold) && Boolean(few || (!inQuestion && fold === folds[0]));
  }
  const fought = card.querySelector(".fought");
  if (fought) fought.open = filtered && folds.length <= MOST_UNFOLDED;
  for (const sides of card.querySelectorAll(".sides[open]")) sides.open = false;
  if (filtered && battles.length && !folds.length) battles[0].querySelector(".sides")?.setAttribute("open", "");
  for (const sources of card.querySelectorAll(".sources")) sources.open = Boolean(filters.text || filters.event) && holds(sources);
}

/** A battle's answers are copied beside it only when asked for, since hundreds share them. */
function showSides(sides) {
  const answers = [...sides.closest(".question-view").querySelectorAll(".answer")];
  const row = sides.appendChild(withText("div", "", "side-by-side"));
  sidesOf(sides.parentElement).forEach((name, at) => {
    const trial = sides.parentElement.dataset.trials?.split(" ")[at] ?? "0";
    const texts = answers.find(({ dataset }) => dataset.key === name && (dataset.trial ?? "0") === trial)?.querySelectorAll(".given > :not(.rendered)") ?? [];
    const copies = texts.length ? [...texts].map((text) => text.cloneNode(true)) : [withText("p", "Its text is not here.", "note")];
    row.appendChild(document.createElement("div")).append(withText("h4", `Shown ${at ? "second" : "first"}: ${name}`), ...copies);
  });
}

function showUnfolded(within) {
  for (const sides of document.querySelectorAll(".sides[open]")) if (sides.children.length === 1) showSides(sides);
  renderMarkdown(within);
  const section = document.getElementById("evidence");
  if (section) highlight(section.querySelectorAll(".question-view[open]:not([hidden])"), seeker(filters, specOf(section).alike).sought);
}

function setFilters(wanted) {
  filters = { page: "1", ...Object.fromEntries(Object.entries(wanted).filter(([, value]) => value)) };
  applyFilters(true);
  document.dispatchEvent(new Event("filtered"));
}

function startEvidence() {
  const form = document.getElementById("filters");
  if (!form) return;
  form.onsubmit = (event) => event.preventDefault();
  form.oninput = ({ target }) => {
    const { page, event, ...kept } = filters;
    const slice = { by: "", value: "", ...Object.fromEntries(new URLSearchParams(target.value)) };
    const chosen = target.name === "slice" ? slice : { [target.name]: target.value };
    if (chosen.model === "") chosen.opponent = chosen.criterion = "";
    const wanted = Object.entries({ ...kept, ...chosen }).filter(([, value]) => value);
    cameFrom = null;
    setFilters(Object.fromEntries(wanted));
    history.replaceState(null, "", `#evidence?${new URLSearchParams(wanted)}`);
    readingAt = location.hash;
  };
  const { classList } = document.documentElement;
  const box = document.getElementById("markdown");
  box.checked = classList.contains("markdown");
  box.onchange = () => {
    classList.toggle("markdown", box.checked);
    showUnfolded(document);
  };
  applyFilters(false);
}

// Once a frame, however many folds a search has opened.
let unfolding;
document.addEventListener(
  "toggle",
  () => {
    cancelAnimationFrame(unfolding);
    unfolding = requestAnimationFrame(() => {
      showUnfolded(document);
      noteReading();
    });
  },
  true,
);
