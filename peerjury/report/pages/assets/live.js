// A served page: follows the log, asks for other rules, and sends a person's decisions.

const POLL_MS = 1500;
const pulse = document.getElementById("pulse");
const rulesForm = document.getElementById("rules");
const { address } = pulse.dataset;
let { stamp } = pulse.dataset;
let rules = {};
let lastRefresh = Promise.resolve();
let searchTimer;

async function ask(path, sent) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(sent) };
  // Whole, since fetch refuses a path relative to an address that holds a password.
  const response = await fetch(location.origin + address + path, sent && post);
  const answer = await response.json();
  if (answer.error) throw new Error(answer.error.message);
  return answer;
}

function tell(trouble) {
  const text = trouble ? `Not updating: ${trouble.message}` : "Live";
  if (pulse.textContent !== text) pulse.textContent = text;
  pulse.classList.toggle("lost", Boolean(trouble));
}

/** Refreshes take turns, so that an earlier answer never replaces a later one. */
function refresh({ wanted, unfold } = {}) {
  const turn = async () => {
    const view = await ask("/view", { ...(wanted ?? rules), search: filters });
    rules = wanted ?? rules;
    stamp = view.stamp;
    keepingPlace(document.getElementById("body"), view.html);
    if (unfold) applyFilters(true);
  };
  return (lastRefresh = lastRefresh.then(turn, turn));
}

async function poll() {
  const began = performance.now();
  try {
    const idle = document.hidden || !getSelection().isCollapsed;
    if (!idle && (await ask("/stamp")).stamp !== stamp) await refresh();
    if (!idle) tell(null);
  } catch (trouble) {
    tell(trouble);
  }
  // The longer a refresh takes, the rarer it is, which leaves the machine to the run itself.
  setTimeout(poll, POLL_MS + 2 * (performance.now() - began));
}

async function submit(form, action) {
  const [problem, button] = [form.querySelector(".problem"), form.querySelector("button")];
  problem.textContent = "";
  button.disabled = true;
  try {
    await action(Object.fromEntries(new FormData(form)));
  } catch (trouble) {
    problem.textContent = trouble.message;
  }
  button.disabled = false;
}

function applyRules() {
  submit(rulesForm, ({ text, ...menus }) => {
    const picked = Object.fromEntries(Object.entries(menus).filter(([, value]) => value));
    return refresh({ wanted: { picked, text } });
  });
}

function decide(form) {
  submit(form, async ({ score, reason, person }) => {
    await ask("/decisions", { ...form.dataset, score: Number(score), reason, person });
    form.reset();
    form.closest("details").open = false;
    await refresh();
    const next = document.querySelector(".case");
    next.querySelector('[name="person"]').value = person;
    next.querySelector("summary").focus({ preventScroll: true });
  });
}

function searchWholeLog() {
  clearTimeout(searchTimer);
  if (!document.querySelector("#evidence[data-partial]") || !Object.keys(filters).length) return;
  searchTimer = setTimeout(() => refresh({ unfold: true }).catch(tell), 400);
}

document.addEventListener("submit", (event) => {
  event.preventDefault();
  if (event.target === rulesForm) applyRules();
  if (event.target.matches(".decision")) decide(event.target);
});
rulesForm.onchange = ({ target }) => target.matches("select") && applyRules();
rulesForm.onreset = () => setTimeout(applyRules);
document.addEventListener("filtered", searchWholeLog);
searchWholeLog();
setTimeout(poll, POLL_MS);
