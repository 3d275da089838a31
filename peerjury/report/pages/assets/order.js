// Puts a model's worst answers first. results.py does the same in the whole log.

const parsed = (text, otherwise) => (text ? JSON.parse(text) : otherwise);

/** Return a model's score on a question, or on one criterion, as a mean over its trials. */
function resultOf(card, model, criterion) {
  const folds = [...card.querySelectorAll(".answer")].filter(({ dataset }) => dataset.key === model);
  return d3.mean(folds, ({ dataset }) => (criterion ? new Map(parsed(dataset.criteria, [])).get(criterion) : dataset.score));
}

/** With an opponent, the worst answer is the one that is furthest behind the opponent's. */
function worstFirst(matches, { model, opponent, criterion }) {
  if (!model) return matches;
  return d3.sort(matches, ({ card }) => {
    const gap = resultOf(card, model, criterion) - (opponent ? resultOf(card, opponent, criterion) : 0);
    return Number.isNaN(gap) ? Infinity : +gap.toFixed(7);
  });
}
