# Release 0.2.0 ran this with `budget_usd: 0.3`, which left the run in events.jsonl.xz unfinished.
models:
  - {name: a, model: simulated/a, price: {input: 2, output: 10}, simulated: {quality: 7.5}}
  - {name: b, model: simulated/b, price: {input: 2, output: 10}, simulated: {quality: 6.7}}
  - {name: c, model: simulated/c, price: {input: 2, output: 10}, simulated: {quality: 2}}
  - {name: d, model: simulated/d, price: {input: 2, output: 10}, simulated: {quality: 5.5}}
tournament: {total_questions: 45, modes: [blind], goal: winner}
