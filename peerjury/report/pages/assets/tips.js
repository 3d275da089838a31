// Says what the mark under the pointer stands for.

const tip = document.getElementById("tip");

document.addEventListener("pointermove", ({ target, clientX, clientY }) => {
  const text = target.closest?.("svg a")?.querySelector("[aria-label]")?.getAttribute("aria-label");
  tip.hidden = !text;
  if (!text) return;
  tip.textContent = text;
  const below = clientY + tip.offsetHeight + 24 < innerHeight;
  tip.style.left = `${Math.max(4, Math.min(clientX + 12, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${below ? clientY + 16 : clientY - tip.offsetHeight - 10}px`;
});
document.addEventListener("scroll", () => (tip.hidden = true));
