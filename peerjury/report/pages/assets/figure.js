// Figures in the evidence: the one that led to it, and each question's own under the filters.

let cameFrom = {};  // Null once the reader has chosen the filters.
const ownFigures = new WeakMap();

const withText = (name, text, className = "") => Object.assign(document.createElement(name), { textContent: text, className });
const addressOf = (link) => link.href.baseVal ?? link.getAttribute("href") ?? "";

/** Return the same text for the same filters, in whatever order they come. */
function queryOf(given) {
  const query = new URLSearchParams(given);
  query.sort();
  return String(query);
}

/** Several figures may lead to the same evidence, and this tells them apart. */
function placeOf(link) {
  const title = link.closest("figure")?.querySelector("figcaption") ?? link.closest("details")?.firstElementChild;
  return `${link.closest("section")?.id} ${title?.textContent}`;
}

/** Return the report's links to this evidence, with charts' marks last, since a table says more. */
function linksTo(query) {
  const leads = (link) => addressOf(link).startsWith("#evidence?") && queryOf(addressOf(link).slice(10)) === query;
  const links = query ? [...document.querySelectorAll("section:not(#evidence, #grid) a")].filter(leads) : [];
  return links.sort((one, other) => (one instanceof SVGElement) - (other instanceof SVGElement));
}

/** It is read from the page and not from the address, so it is right under any rules. */
function repeatFigure({ page, ...filters }) {
  const links = cameFrom ? linksTo(queryOf(filters)) : [];
  const link = links.filter((each) => placeOf(each) === cameFrom.place)[cameFrom?.turn] ?? links[0];
  const aside = document.getElementById("figure");
  aside.hidden = !link;
  if (!link) return;
  const section = link.closest("section");
  const caption = link.closest("figure")?.querySelector("figcaption").firstChild;
  const within = caption ? [caption] : [...(link.closest("details")?.firstElementChild.childNodes ?? [])];
  const back = Object.assign(withText("a", section.querySelector("h2").textContent), { href: `#${section.id}` });
  const title = withText("p", "From ", "note");
  title.append(back, ...within.map((part) => ` · ${part.textContent}`));
  aside.replaceChildren(title, figureAt(link));
}

function figureAt(link) {
  const told = link.getAttribute("title") ?? link.querySelector("[aria-label]")?.getAttribute("aria-label");
  const row = link.closest("tr");
  if (told || !row) {
    const detail = told && row ? link.parentElement.querySelector("small")?.textContent : "";
    const said = withText("p", [told, detail].filter(Boolean).join("\n").replaceAll("\n", " · "));
    if (told && row) said.prepend(withText("b", link.textContent), " · ");
    return said;
  }
  const list = document.createElement("dl");
  const titles = row.closest("table").tHead.rows[0].cells;
  for (const cell of row.cells) {
    if (!cell.textContent.trim() || cell.querySelector("[data-chart]")) continue;
    const pair = list.appendChild(document.createElement("div"));
    const value = withText("dd", (cell.querySelector("b") ?? cell).textContent);
    if (cell.querySelector("b + small")) value.append(" ", withText("small", cell.querySelector("b + small").textContent));
    pair.append(withText("dt", titles[cell.cellIndex].textContent), value);
  }
  return list;
}

/** Return a number and what it is, for the part of a question that the filters leave. */
function figureUnder({ card, folds, marks, battles }, filters) {
  const { model, opponent, criterion, text, event } = filters;
  const narrowed = OF_BALLOTS.some((name) => filters[name]);
  const own = (name) => folds.find((fold) => fold.dataset.key === name)?.querySelector(".figure").children;
  const trials = [...card.querySelectorAll(".answer")].filter(({ dataset }) => dataset.key === model);
  if (model && !narrowed && (criterion || (trials.length > 1 && !battles.length))) {
    const means = [model, opponent].filter(Boolean).map((name) => resultOf(card, name, criterion)?.toFixed(2).replace("-0.00", "0.00") ?? "–");
    const failed = trials.filter((fold) => fold.querySelector(".failure")).length;
    const words = [criterion, trials.length > 1 && `mean of ${trials.length} trials`, failed && `${failed} failed`, opponent && `${model} against ${opponent}`];
    return [means.join(" to "), words.filter(Boolean).join(", ")];
  }
  if (model && !narrowed && !(opponent && battles.length)) {
    const [first, second] = [own(model), own(opponent)];
    if (first?.length && second?.length) return [`${first[1].textContent} to ${second[1].textContent}`, `${model} against ${opponent}`];
    if (first?.length) return [first[1].textContent, first[0].textContent];
  }
  if (event || !(model || narrowed)) return null;
  // Ballots that the standings leave out are the point of a bias's link, and a distraction elsewhere.
  const shown = (ballots) => ballots.filter((ballot) => narrowed || !ballot.matches(".aside"));
  const scores = shown(marks).map((mark) => Number([...mark.querySelectorAll(":scope > p > b")].at(-1).textContent)).filter(Number.isFinite);
  const found = text ? " found" : narrowed ? " shown" : "";
  if (scores.length) return [d3.mean(scores).toFixed(2), `mean of ${scores.length}${found}`];
  const results = shown(battles).map((battle) => {
    const first = { first: 1, second: 0 }[battle.dataset.winner] ?? 0.5;
    return (model ? sidesOf(battle)[0] === model : filters.slot !== "2") ? first : 1 - first;
  });
  if (!results.length) return ["", ""];
  const [won, lost, tied] = [1, 0, 0.5].map((result) => results.filter((each) => each === result).length);
  const whose = model ? "" : `shown ${filters.slot === "2" ? "second" : "first"}: `;
  return [`${Math.round(100 * d3.mean(results))}%`, `${whose}${won} won, ${lost} lost, ${tied} tied${text ? found : ""}`];
}

function showFigure(match, filters) {
  const holder = match.card.querySelector(".figure");
  if (!ownFigures.has(holder)) ownFigures.set(holder, [...holder.children]);
  const figure = figureUnder(match, filters);
  holder.replaceChildren(...(figure ? [withText("small", figure[1]), withText("b", figure[0], "score")] : ownFigures.get(holder)));
}

document.addEventListener(
  "click",
  ({ target }) => {
    const link = target.closest("a");
    if (!link || !addressOf(link).startsWith("#evidence?") || link.closest("#pages")) return;
    const place = placeOf(link);
    const alike = linksTo(queryOf(addressOf(link).slice(10))).filter((each) => placeOf(each) === place);
    cameFrom = link.closest("#evidence") ? null : { place, turn: link.closest("tr") ? alike.indexOf(link) : 0 };
  },
  true,
);
