// Finds what passes the filters in a question's evidence. search.py does the same in the whole log.

const OF_BALLOTS = ["judge", "mode", "slot", "bias", "kind"];
const EVENT = /^#(\d{1,15})$/;

/** Return an expression for the words, whatever their quotes, spaces and emphasis. */
function patternOf(text, alike) {
  const chars = [...text.trim().replace(/\s+/g, " ")];
  const parts = chars.map((char, at) => {
    const pair = chars[at - 1] + char;
    const gap = at && !/[*`]|^[\p{L}\p{N}]+$/u.test(pair) ? "[*`]*" : "";
    const same = alike.find((each) => each.includes(char));
    return gap + (char === " " ? "\\s+" : same ? `[${same}]` : char.replace(/[\\^$.*+?()[\]{}|]/, "\\$&"));
  });
  return parts.length ? RegExp(parts.join("") + (EVENT.test(text.trim()) ? "\\b" : ""), "iu") : null;
}

/** Return the test of whether an element holds the words sought, or the event. */
function seeker({ text = "", event }, alike) {
  const sought = event ? null : patternOf(text, alike);
  const seq = event ?? EVENT.exec(text.trim())?.[1];
  const has = (element, selector, test) => [...element.querySelectorAll(`${selector}:not(.sides *)`)].some(test);
  const holds = (element) =>
    (!sought && !seq) ||
    Boolean(seq && has(element, ".seq", (link) => link.textContent === `#${seq}`)) ||
    Boolean(sought && has(element, ":is(.prose, bdi)", (words) => sought.test(words.textContent)));
  return { sought, holds };
}

const sidesOf = (battle) => [...battle.querySelectorAll(".side")].map((side) => side.textContent);
const agrees = (wanted, value) => !wanted || wanted === value;

function passes(ballot, { judge, peer, mode, slot, bias, kind }) {
  const { dataset } = ballot;
  return (
    (!judge || [judge, peer].includes(ballot.querySelector(".judge").textContent)) &&
    agrees(mode, dataset.mode) &&
    agrees(kind, dataset.winner ? "battles" : "scores") &&
    (!bias || dataset.bias.includes(bias)) &&
    (Boolean(dataset.winner) || agrees(slot, dataset.slot))
  );
}

/** Hide what does not pass. Return the folds and ballots that do, or null if the question does not. */
function filterCard(card, filters, holds) {
  const { question, category, asker, model, opponent, fault, by, value = "" } = filters;
  const { dataset } = card;
  if (by && !parsed(dataset.slices, []).some((slice) => slice[0] === by && slice[1] === value)) return null;
  if (!(agrees(question, dataset.key) && agrees(category, dataset.category) && agrees(asker, dataset.asker))) return null;
  const sides = [model, opponent].filter(Boolean);
  const onSide = (name) => !sides.length || sides.includes(name);
  const ofBallots = OF_BALLOTS.some((name) => filters[name]);
  const inQuestion = [...card.querySelectorAll(".asked, .answer .failure")].some(holds);
  const answers = [...card.querySelectorAll(".answer")];
  const faulty = answers.filter(({ dataset }) => fault && agrees(model, dataset.key) && parsed(dataset.faults, []).includes(fault));
  if (fault && !faulty.length) return null;
  const inAnswer = new Set(
    answers.filter((fold) => inQuestion || holds(fold.firstElementChild) || holds(fold.querySelector(".given"))).map((fold) => fold.dataset.key),
  );
  const keep = (fold, test) => [...(fold?.querySelectorAll(":scope > .ballots > li") ?? [])].filter((ballot) => !(ballot.hidden = !(passes(ballot, filters) && test(ballot))));

  const fought = card.querySelector(".fought");
  const battles = keep(fought, (battle) => {
    const pair = sidesOf(battle);
    return sides.every((side) => pair.includes(side)) && (inQuestion || pair.some((side) => inAnswer.has(side)) || holds(battle));
  });
  if (fought) fought.hidden = !battles.length;
  const fighting = new Set(battles.flatMap(sidesOf));
  const [folds, marks] = [[], []];
  for (const fold of answers) {
    const name = fold.dataset.key;
    const kept = keep(fold, (mark) => onSide(name) && (inAnswer.has(name) || holds(mark)));
    const sought = !fault || name === opponent || faulty.includes(fold);
    const matches = sought && (kept.length > 0 || (onSide(name) && inAnswer.has(name) && !ofBallots));
    fold.hidden = !matches && !fighting.has(name);
    if (matches) folds.push(fold);
    marks.push(...kept);
  }
  const failed = [...card.querySelectorAll(".failure > bdi:first-child")].some((name) => onSide(name.textContent));
  const met = opponent
    ? battles.length || sides.every((side) => folds.some((fold) => fold.dataset.key === side))
    : battles.length || folds.length || (inQuestion && !ofBallots && (!sides.length || failed));
  return met ? { card, folds, marks, battles, inQuestion } : null;
}

function highlight(cards, sought) {
  const ranges = [];
  const everywhere = sought && RegExp(sought, "giu");
  for (const card of sought ? cards : []) {
    const texts = document.createTreeWalker(card, NodeFilter.SHOW_TEXT);
    for (const most = ranges.length + 500; texts.nextNode() && ranges.length < most; ) {
      const node = texts.currentNode;
      for (const { index, 0: words } of node.data.matchAll(everywhere)) {
        ranges.push(new StaticRange({ startContainer: node, startOffset: index, endContainer: node, endOffset: index + words.length }));
      }
    }
  }
  CSS.highlights?.set("found", new Highlight(...ranges));
}
