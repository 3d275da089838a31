// Keeps the reader's place while the body of a served page is replaced.

const REMEMBERED = "section, details, summary, a, input, select, button, .scroll, .quoted, .decision, #finder";

/** Name each element by the keys of what holds it, and its turn among the like of it there. */
function namedElements(body) {
  const names = new Map([[body, ""]]);
  const turns = new Map();
  for (const element of body.querySelectorAll(REMEMBERED)) {
    if (element.closest("svg")) continue;
    const holder = element.parentElement.closest("[data-key]") ?? body;
    const like = `${names.get(holder)}\0${element.localName}\0${element.dataset.key ?? element.getAttribute("href")}`;
    turns.set(like, (turns.get(like) ?? 0) + 1);
    names.set(element, `${like}\0${turns.get(like)}`);
  }
  return names;
}

function notePlace(body) {
  return [...namedElements(body)].map(([element, name]) => {
    const seen = element.checkVisibility();
    const card = element.matches(".case[open]") && element.getBoundingClientRect();
    return {
      name,
      open: element.open,
      element,
      reviewed: card && card.top < innerHeight && card.bottom > 0,
      caret: element === document.activeElement ? [element.selectionStart, element.selectionEnd] : null,
      scrolled: seen ? [element.scrollLeft, element.scrollTop] : [0, 0],
      top: seen && element.dataset.key !== undefined ? element.getBoundingClientRect().top : Infinity,
    };
  });
}

function keepingPlace(body, html) {
  const noted = notePlace(body);
  const atTop = scrollY === 0;
  body.innerHTML = html;
  // A form stays the same element, with what was typed and what a request under way will say.
  const forms = new Map(noted.filter(({ element }) => element.matches(".decision, #finder")).map(({ name, element }) => [name, element]));
  for (const [fresh, name] of namedElements(body)) if (forms.has(name)) fresh.replaceWith(forms.get(name));
  const elements = new Map([...namedElements(body)].map(([element, name]) => [name, element]));
  const kept = noted.filter(({ name }) => elements.has(name)).map((note) => ({ ...note, element: elements.get(note.name) }));
  for (const { element, open } of kept) if (open !== undefined) element.open = open;
  startPage();
  for (const { element, caret, scrolled } of kept) {
    if (scrolled.some(Boolean)) element.scrollTo(...scrolled);
    if (caret) element.focus({ preventScroll: true });
    if (caret && Number.isInteger(caret[0])) element.setSelectionRange(...caret);
  }
  // A card that is decided moves to another list. It takes along only a reader who has it open.
  const steady = kept.filter(({ element }) => !element.closest(".case") && element.checkVisibility());
  const anchor = kept.find(({ reviewed }) => reviewed) ?? d3.least(steady, ({ top }) => Math.abs(top));
  if ((!atTop || anchor?.reviewed) && Number.isFinite(anchor?.top)) scrollBy(0, anchor.element.getBoundingClientRect().top - anchor.top);
}
