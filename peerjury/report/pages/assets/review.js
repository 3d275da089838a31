// A person's decisions on a served page: under their name, confirmed, and never over one unseen.

const NAME_KEY = "peerjury.reviewer";
const confirmation = document.querySelector("#confirmation p");
let reviewer = "";

/** A browser may refuse all storage. The name then lasts as long as the page. */
function storing(use) {
  try {
    use(localStorage);
  } catch {}
}

function prepareDecisions() {
  for (const form of document.querySelectorAll(".decision")) {
    if (form.elements.person.value !== reviewer) form.elements.person.value = reviewer;
    // A decision that arrives while the card is open may go unnoticed, so it does not count as seen.
    const card = form.closest(".case");
    if (!card.open || !form.dataset.seen) form.dataset.seen = card.dataset.decision;
  }
}

function decide(form) {
  const { question, model, trial, seen } = form.dataset;
  const button = form.querySelector("button");
  submit(form, async ({ score, reason, person }) => {
    confirmation.hidden = true;
    const sent = { question, model, trial: Number(trial), score: Number(score), reason, person, seen: Number(seen) };
    const saved = await ask("/decisions", sent).catch((trouble) => {
      if (trouble.standing) [form.dataset.seen, button.textContent] = [trouble.standing, "Replace it with mine"];
      throw trouble;
    });
    const card = form.closest(".case");
    const following = card.nextElementSibling?.dataset.key;
    confirmation.querySelector("span").textContent = `Saved: ${sent.score} for ${question} by ${model}, as ${saved.person}.`;
    confirmation.querySelector("a").setAttribute("href", card.querySelector(".own").getAttribute("href"));
    confirmation.hidden = false;
    form.reset();
    button.textContent = "Decide";
    card.open = Boolean(card.closest(".single"));
    await refresh().catch(tell);
    form.dataset.seen = form.closest(".case").dataset.decision;
    const cards = [...document.querySelectorAll(".case")];
    (cards.find(({ dataset }) => dataset.key === following) ?? cards[0])?.querySelector("summary").focus({ preventScroll: true });
  });
}

function findItems(form) {
  location.assign(ruled(`${address}/items?${new URLSearchParams(new FormData(form))}`));
}

document.addEventListener("submit", ({ target }) => {
  if (target.matches(".decision")) decide(target);
  if (target.matches("#finder")) findItems(target);
});
document.addEventListener("change", ({ target }) => target.matches("#finder select") && findItems(target.form));
document.addEventListener("input", ({ target }) => {
  if (!target.matches('.decision [name="person"]')) return;
  reviewer = target.value;
  storing((storage) => storage.setItem(NAME_KEY, reviewer));
  prepareDecisions();
});
document.addEventListener("refreshed", prepareDecisions);
confirmation.querySelector("button").onclick = () => (confirmation.hidden = true);
storing((storage) => (reviewer = storage.getItem(NAME_KEY) ?? ""));
prepareDecisions();
