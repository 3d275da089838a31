# The second week of leaderboard.yaml: ember joins, basalt retires, and ten questions are added.
seed: 7
models:
  - {name: aurora, model: simulated/aurora, simulated: {quality: 7.0, leniency: -0.4}}
  - {name: basalt, model: simulated/basalt, retired: true, simulated: {quality: 6.3, leniency: 0.3}}
  - {name: cirrus, model: simulated/cirrus, simulated: {quality: 5.6, leniency: 0.6}}
  - {name: dune, model: simulated/dune, simulated: {quality: 4.9}}
  - {name: ember, model: simulated/ember, simulated: {quality: 7.9, leniency: -0.8}}
tournament:
  total_questions: 30
  judges_per_answer: 3
  modes: [blind]
