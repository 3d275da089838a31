# The first week of a standing leaderboard, on simulated models.
seed: 7
models:
  - {name: aurora, model: simulated/aurora, simulated: {quality: 7.0, leniency: -0.4}}
  - {name: basalt, model: simulated/basalt, simulated: {quality: 6.3, leniency: 0.3}}
  - {name: cirrus, model: simulated/cirrus, simulated: {quality: 5.6, leniency: 0.6}}
  - {name: dune, model: simulated/dune, simulated: {quality: 4.9}}
tournament:
  total_questions: 20
  judges_per_answer: 3
  modes: [blind]
