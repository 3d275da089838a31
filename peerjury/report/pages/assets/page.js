// Starts a page: its contents, and the links that lead within it.

root.classList.add("scripts");

function followAddress() {
  const [id, query] = location.hash.slice(1).split("?");
  const target = document.getElementById(id);
  const fold = target?.closest("details");
  if (fold) {
    fold.open = true;
    target.scrollIntoView();
  }
  if (!target || query === undefined) return;
  setFilters(Object.fromEntries(new URLSearchParams(query)));
  target.tabIndex = -1;
  target.focus({ preventScroll: true });
  target.scrollIntoView();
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

addEventListener("hashchange", followAddress);
addEventListener("scroll", markCurrentSection, { passive: true });
// A link to the present address raises no hashchange.
document.addEventListener("click", ({ target }) => {
  if (target.closest("a")?.getAttribute("href") === location.hash) followAddress();
});
startPage();
followAddress();
