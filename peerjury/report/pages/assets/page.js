// Starts a page: its contents, and the links that lead within it.

root.classList.add("scripts");

function followAddress(anew) {
  readingAt = location.hash;
  if (history.state?.open && !anew) return resumeReading(history.state);
  const [id, query] = location.hash.slice(1).split("?");
  const target = document.getElementById(id);
  for (let fold = target?.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
  if (target?.closest("details")) target.scrollIntoView();
  if (id !== "evidence" || !target || query === undefined) return;
  target.scrollIntoView();
  onceFiltered = land;
  setFilters(Object.fromEntries(new URLSearchParams(query)));
}

function markCurrentSection() {
  const passed = [...document.querySelectorAll("section")].findLast(
    (section) => section.getBoundingClientRect().top < innerHeight / 3,
  );
  for (const link of document.querySelectorAll(".contents a")) {
    const current = link.hash === `#${passed?.id}`;
    if (current && !link.ariaCurrent) link.parentElement.scrollLeft = link.offsetLeft - innerWidth / 3;
    link.ariaCurrent = current ? "location" : null;
  }
}

function startPage() {
  startSliders();
  startEvidence();
  startCharts();
  markCurrentSection();
}

addEventListener("hashchange", () => followAddress());
addEventListener("scroll", markCurrentSection, { passive: true });
// A link to the present address raises no hashchange.
document.addEventListener("click", ({ target }) => {
  if (target.closest("a")?.getAttribute("href") === location.hash) followAddress(true);
});
startPage();
followAddress();
