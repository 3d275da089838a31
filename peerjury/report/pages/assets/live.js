// A served page: says what state its run is in, and follows the log.

const POLL_MS = 1500;
const pulse = document.getElementById("pulse");
const { address, items } = specOf(pulse);
let { stamp, status: shownStatus } = specOf(pulse);
let rules = {};
let lastRefresh = Promise.resolve();
let searchTimer;

async function ask(path, sent) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(sent) };
  // Whole, since fetch refuses a path relative to an address that holds a password.
  const response = await fetch(location.origin + address + path, sent && post).catch(() => {
    throw new Error("The server does not answer.");
  });
  const answer = await response.json();
  if (answer.error) throw Object.assign(new Error(), answer.error);
  return answer;
}

function mark(text, classes) {
  if (pulse.textContent !== text) pulse.textContent = text;
  pulse.className = `badge ${classes}`;
}

function showStatus(status) {
  shownStatus = status;
  mark(status.badge.text, status.badge.tone);
  const strip = d3.select("#progress").property("hidden", !status.said.length);
  strip.select("progress").property("hidden", status.share === null).attr("value", status.share);
  const lines = strip.select("ul").selectAll("li").data(status.said).join("li");
  lines.filter((line, at, all) => all[at].textContent !== line).text((line) => line);
}

function tell(trouble) {
  mark(`Not updating. ${trouble.message}`, "bad stale");
  document.getElementById("progress").hidden = true;
}

/** Refreshes take turns, so that an earlier answer never replaces a later one. */
function refresh({ wanted, unfold } = {}) {
  const turn = async () => {
    const view = await ask("/view", { ...(wanted ?? rules), search: filters, items });
    rules = wanted ?? rules;
    stamp = view.stamp;
    keepingPlace(document.getElementById("body"), view.html);
    if (unfold) applyFilters(true);
    document.dispatchEvent(new Event("refreshed"));
  };
  return (lastRefresh = lastRefresh.then(turn, turn));
}

async function follow() {
  const now = await ask("/stamp");
  const behind = now.stamp !== stamp || JSON.stringify(now.status) !== JSON.stringify(shownStatus);
  if (behind && !getSelection().isCollapsed) return mark("Paused while text is selected", "stale");
  if (now.stamp !== stamp) await refresh();
  showStatus(now.status);
}

async function poll() {
  const began = performance.now();
  if (!document.hidden) await follow().catch(tell);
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

function searchWholeLog() {
  clearTimeout(searchTimer);
  if (!document.querySelector('#evidence[aria-busy="true"]') || !Object.keys(filters).length) return;
  searchTimer = setTimeout(() => refresh({ unfold: true }).catch(tell), 400);
}

document.addEventListener("submit", (event) => event.preventDefault());
document.addEventListener("filtered", searchWholeLog);
// A link to "/" would later show whichever run is served then.
if (location.pathname === "/") history.replaceState(history.state, "", new URL(address + location.search + location.hash, location.href));
showStatus(shownStatus);
searchWholeLog();
setTimeout(poll, POLL_MS);
