// Shows models' Markdown rendered, when the reader asks. The text as written stays, for the search.

// An image would be fetched, so it becomes a link. Backslashes stay, since formulas are made of them.
const markdown = markdownit({ html: false, breaks: true }).disable(["image", "escape"]);
// A cell's alignment is an inline style, which the page's policy forbids.
markdown.renderer.rules.th_open = () => "<th>";
markdown.renderer.rules.td_open = () => "<td>";
const HARMLESS = {
  ALLOWED_TAGS: "p br hr h1 h2 h3 h4 h5 h6 strong em s code pre blockquote ul ol li a table thead tbody tr th td".split(" "),
  ALLOWED_ATTR: ["href", "start"],
  ADD_URI_SAFE_ATTR: ["start"],
  ALLOWED_URI_REGEXP: /^https?:\/\//i,
  ALLOW_DATA_ATTR: false,
  RETURN_DOM_FRAGMENT: true,
};
const WRITTEN = ".prose:is(.quoted, .said)";

/** Only what is unfolded is rendered: a page may hold megabytes. */
function renderMarkdown(within) {
  if (!document.documentElement.classList.contains("markdown")) return;
  for (const written of within.querySelectorAll(`${WRITTEN}:not(:has(+ .rendered), details:not([open]) *, [hidden] *)`)) {
    const rendered = withText("div", "", written.className.replace("prose", "rendered"));
    rendered.dir = "auto";
    rendered.append(DOMPurify.sanitize(markdown.render(written.textContent), HARMLESS));
    for (const link of rendered.querySelectorAll("a")) Object.assign(link, { rel: "noopener noreferrer nofollow", target: "_blank" });
    written.after(rendered);
  }
}
