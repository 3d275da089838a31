// Where a link lands in the evidence, and what Back returns to.

let readingAt; // The address that the page shows.
let onceFiltered; // A served page may have to wait for the server.

const shownFolds = () => [...document.querySelectorAll(".question-view:not([hidden])")].map((card) => [card, ...card.querySelectorAll("details:not(.sides *)")]);

/** Keep the filters and what is open with this entry of the history. */
function noteReading(top) {
  if (readingAt !== location.hash || onceFiltered) return;
  const open = shownFolds().map((folds) => [folds[0].dataset.key, folds.map((fold) => fold.open)]);
  history.replaceState({ filters, open, top }, "");
}

function resumeReading({ filters, open, top }) {
  onceFiltered = () => {
    const states = new Map(open);
    for (const folds of shownFolds()) folds.forEach((fold, at) => (fold.open = states.get(folds[0].dataset.key)?.[at] ?? fold.open));
    showUnfolded(document);
    if (top !== undefined) scrollTo(0, top);
  };
  setFilters(filters);
}

/** Show the ballot or the question that was asked for, or else the top of the list. */
function land() {
  const section = document.getElementById("evidence");
  const card = section.querySelector(".question-view:not([hidden])");
  const linked = card?.querySelector(".linked");
  section.tabIndex = -1;
  section.focus({ preventScroll: true });
  section.scrollIntoView();
  if (!card) return;
  if (card.getBoundingClientRect().top > innerHeight * 0.6) section.querySelector("#figure:not([hidden]), .outcome").scrollIntoView();
  if (filters.question || filters.event) card.scrollIntoView();
  if (linked?.getBoundingClientRect().bottom > innerHeight) linked.scrollIntoView({ block: linked.offsetHeight > innerHeight / 2 ? "start" : "center" });
}

document.addEventListener("click", ({ target }) => target.closest("a") && noteReading(scrollY), true);
