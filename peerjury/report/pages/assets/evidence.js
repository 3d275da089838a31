// Filters the evidence. The filters live in the address, so a view can be shared, and Back works.

const QUESTIONS_AT_ONCE = 15;
const FILTER_WORDS = {
  question: "the question",
  category: "in the category",
  asker: "asked by",
  model: "answers of",
  opponent: "against",
  judge: "judged by",
  peer: "or by",
  mode: "in the mode",
  slot: "shown in slot",
  text: "containing",
};
let filters = {};
let questionsShown = QUESTIONS_AT_ONCE;

/** Return the test of whether an element holds the words sought, or the event that they number. */
function seeker(text = "") {
  const sought = RegExp(text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&") + (/^#\d+$/.test(text) ? "(?!\\d)" : ""), "iu");
  return { sought, holds: (element) => !text || sought.test(element.textContent) };
}

function filterDossier(dossier, holds) {
  const { question, category, asker, model, opponent, judge, peer, mode, slot } = filters;
  const { dataset } = dossier;
  const agrees = (wanted, value) => !wanted || wanted === value;
  if (!(agrees(question, dataset.key) && agrees(category, dataset.category) && agrees(asker, dataset.asker))) return false;
  const sides = [model, opponent].filter(Boolean);
  const ofBallots = judge || mode || slot;
  const inQuestion = holds(dossier.querySelector(".asked"));
  const found = [];
  for (const fold of dossier.querySelectorAll(".answer, .fought")) {
    const battles = fold.matches(".fought");
    const inAnswer = inQuestion || (!battles && [...fold.querySelectorAll(".title, .given")].some(holds));
    let rows = 0;
    for (const row of fold.querySelector("tbody")?.rows ?? []) {
      const cell = (at) => row.cells[at].textContent;
      row.hidden = !(
        (!judge || cell(0) === judge || cell(0) === peer) &&
        agrees(mode, row.dataset.mode) &&
        (battles || !slot || cell(3).endsWith(` slot ${slot}`)) &&
        (!battles || sides.every((side) => side === cell(1) || side === cell(2))) &&
        (inAnswer || [...row.cells].some(holds))
      );
      rows += !row.hidden;
    }
    const wanted = battles || !sides.length || sides.includes(fold.dataset.key);
    const matches = wanted && (rows > 0 || (!battles && inAnswer && !ofBallots));
    // A battle's reasons make no sense without the answers, which have no rows of their own.
    fold.hidden = !(matches || (wanted && !battles && !fold.querySelector("table")));
    if (matches) found.push(fold);
  }
  const met = !opponent || found.length > 1 || found.some((fold) => fold.matches(".fought"));
  const narrowed = sides.length || ofBallots;
  return met && (found.length > 0 || (inQuestion && !narrowed)) && found;
}

/** With `unfold`, open the first match as far as what was asked for. */
function applyFilters(unfold) {
  const section = document.getElementById("evidence");
  if (!section) return;
  const { sought, holds } = seeker(filters.text);
  const active = Object.keys(FILTER_WORDS).filter((name) => filters[name]);
  const dossiers = [...section.querySelectorAll(".dossier")];
  let count = 0;
  for (const dossier of dossiers) {
    const found = filterDossier(dossier, holds);
    count += Boolean(found);
    dossier.hidden = !found || count > questionsShown;
    if (!unfold) continue;
    dossier.open = Boolean(found) && count === 1 && active.length > 0;
    if (found) for (const fold of found) fold.open = active.length > 0 && found.length <= 3;
  }
  for (const field of section.querySelector("#filters").elements) {
    if (field.value !== (filters[field.name] ?? "")) field.value = filters[field.name] ?? "";
  }
  const said = active.map((name) => `${FILTER_WORDS[name]} “${filters[name]}”`).join(", ");
  section.querySelector("#found span").textContent =
    `${count} of ${dossiers.length} questions on this page${said && ": "}${said}.`;
  section.querySelector("#found a").hidden = !active.length;
  section.querySelector("#further").hidden = count <= questionsShown;
  highlight(section, filters.text && sought);
}

function highlight(section, sought) {
  const ranges = [];
  for (const dossier of sought ? section.querySelectorAll(".dossier:not([hidden])") : []) {
    const texts = document.createTreeWalker(dossier, NodeFilter.SHOW_TEXT);
    while (texts.nextNode() && ranges.length < 2000) {
      const node = texts.currentNode;
      for (const { index, 0: words } of node.data.matchAll(RegExp(sought, "giu"))) {
        ranges.push(new StaticRange({ startContainer: node, startOffset: index, endContainer: node, endOffset: index + words.length }));
      }
    }
  }
  CSS.highlights?.set("found", new Highlight(...ranges));
}

function setFilters(wanted) {
  filters = Object.fromEntries(Object.entries(wanted).filter(([, value]) => value));
  questionsShown = QUESTIONS_AT_ONCE;
  applyFilters(true);
  document.dispatchEvent(new Event("filtered"));
}

function startEvidence() {
  const form = document.getElementById("filters");
  if (!form) return;
  form.onsubmit = (event) => event.preventDefault();
  form.oninput = ({ target }) => {
    setFilters({ ...filters, [target.name]: target.value });
    history.replaceState(null, "", `#evidence?${new URLSearchParams(filters)}`);
  };
  document.getElementById("further").onclick = () => {
    questionsShown += 4 * QUESTIONS_AT_ONCE;
    applyFilters(false);
  };
  applyFilters(false);
}
