// The reader's choice of light or dark. It runs in the head, so that the other never flashes.

const root = document.documentElement;

/** A notebook's sandboxed frame refuses storage. There the choice lasts as long as the page. */
function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

root.dataset.theme = withStorage((storage) => storage.getItem("peerjury-theme")) ?? "";

document.addEventListener("click", ({ target }) => {
  if (target.id !== "theme") return;
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = dark ? "light" : "dark";
  withStorage((storage) => storage.setItem("peerjury-theme", root.dataset.theme));
});
