// The page of `label`. The server draws each item; this sends it the keys and clicks.

const UNREAD_MS = 400;
const frame = document.getElementById("body");
const find = (selector) => frame.querySelector(selector);
let later = [];
let busy = false;

async function post(path, sent) {
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify({ ...sent, later }) };
  // Whole, since fetch refuses a path relative to an address that holds a password.
  return (await fetch(location.origin + path, request)).json();
}

/** Nobody reads an item this fast, so a choice made now was meant for the last one. */
function showAnew() {
  scrollTo(0, 0);
  const choices = frame.querySelectorAll(".points button");
  for (const button of choices) button.disabled = true;
  setTimeout(() => choices.forEach((button) => (button.disabled = false)), UNREAD_MS);
}

/** Keys are ignored meanwhile, so that none labels an item that has not been seen. */
async function send(path, sent) {
  if (busy) return;
  busy = true;
  try {
    const answer = await post(path, sent);
    // After a refusal this page may be behind, as when another tab labelled the item.
    const { html } = answer.error ? await post("/view") : answer;
    const before = find("main").dataset.item;
    if (html) frame.innerHTML = html;
    if (find("main").dataset.item !== before) showAnew();
    find("main").focus({ preventScroll: true });
    find(".problem").textContent = answer.error?.message ?? "";
  } catch {
    find(".problem").textContent = "The server does not answer, so that may not be saved. Start peerjury label again, and repeat it.";
    find("input")?.select(); // What is typed next replaces the score, and does not extend it.
  }
  busy = false;
}

frame.addEventListener("click", ({ target, detail }) => {
  if (detail > 1) return; // The second half of a double click would label the next item.
  const { key, winner, score } = target.closest("button")?.dataset ?? {};
  const { item, last } = find("main").dataset;
  if (winner) send("/labels", { item, winner });
  else if (score) send("/labels", { item, score: Number(score) });
  else if (key === "u") send("/undo", { item: last });
  else if (key === "s" && !busy) {
    later = [...later.filter((each) => each !== item), item];
    send("/view");
  }
});

frame.addEventListener("submit", (event) => {
  event.preventDefault();
  const typed = find("input").value.trim().replace(",", ".");
  if (typed) send("/labels", { item: find("main").dataset.item, score: Number(typed) });
});

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const button = [...frame.querySelectorAll("[data-key]")].find(({ dataset }) => dataset.key === event.key.toLowerCase());
  if (button) {
    event.preventDefault();
    if (!event.repeat) button.click();
  } else if (/^[\d.,-]$/.test(event.key)) find("input")?.focus({ preventScroll: true });
});
