// A served page's rules. They live in the address, so reloading, Back and links all keep them.

const LONGEST_QUERY = 30_000;
const rulesForm = document.getElementById("rules");
const ruleFields = [...rulesForm.querySelectorAll("[name]")];
let rulesAddressed;

/** Take the rules from anything that has `get`, in the shape in which the server is sent them. */
function rulesIn(source) {
  const given = ruleFields.map(({ name }) => [name, source.get(name)]).filter(([, value]) => value);
  const { rules: text = "", ...picked } = Object.fromEntries(given);
  return { picked, text };
}

/** Return an address on this server with these rules in place of its own. */
function ruled(href, { picked, text } = rules) {
  const { pathname, searchParams: query, hash } = new URL(href, location.origin);
  for (const { name } of ruleFields) {
    const value = name === "rules" ? text : picked?.[name];
    value ? query.set(name, value) : query.delete(name);
  }
  return `${pathname}${query.size ? "?" : ""}${query}${hash}`;
}

function ruleLinks() {
  for (const link of document.querySelectorAll('a[href^="/"]')) link.setAttribute("href", ruled(link.getAttribute("href")));
}

/** Fill the form from the address. Return its rules, if they are not those that it had before. */
function readAddress() {
  const query = new URLSearchParams(location.search);
  const wanted = rulesIn(query);
  if (rulesAddressed === ruled("/", wanted)) return null;
  rulesAddressed = ruled("/", wanted);
  for (const field of ruleFields) field.value = query.get(field.name) ?? "";
  return wanted;
}

function applyRules() {
  return submit(rulesForm, async () => {
    const wanted = rulesIn(new FormData(rulesForm));
    const short = ruled("/", wanted);
    if (short.length > LONGEST_QUERY) throw new Error("These rules are too long for an address. Give them to peerjury report --rules.");
    await refresh({ wanted });
    if (short !== rulesAddressed) history.pushState(null, "", ruled(location.href, wanted));
    rulesAddressed = short;
  });
}

addEventListener("popstate", async () => {
  const wanted = readAddress();
  if (!wanted) return;
  await submit(rulesForm, () => refresh({ wanted }));
  if (rules !== wanted) rulesForm.parentElement.open = true;
});
// Rules that are typed are applied first, so that the file holds what the page shows.
document.getElementById("download").onclick = async (event) => {
  event.preventDefault();
  const problem = rulesForm.querySelector(".problem");
  await applyRules();
  if (!problem.textContent && ruled("/") === "/") problem.textContent = "No rule is set, so there is nothing to download.";
  if (!problem.textContent) Object.assign(document.createElement("a"), { href: ruled("/rules.yaml"), download: "" }).click();
};
rulesForm.onsubmit = () => void applyRules();
rulesForm.onchange = ({ target }) => target.matches("select") && applyRules();
rulesForm.onreset = () => setTimeout(applyRules);
document.addEventListener("refreshed", ruleLinks);

const rulesAtFirst = readAddress();
// The server has applied them already, unless it has said why not.
if (!rulesForm.querySelector(".problem").textContent) rules = rulesAtFirst;
ruleLinks();
