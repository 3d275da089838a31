# Your own questions, with reference answers that the judges do not see. The models are simulated.
seed: 7
models:
  - {name: aurora, model: simulated/aurora, lab: northlight, simulated: {quality: 7.5, leniency: -0.4}}
  - {name: basalt, model: simulated/basalt, lab: stoneworks, simulated: {quality: 6.3, leniency: 0.3}}
  - {name: cirrus, model: simulated/cirrus, lab: northlight, simulated: {quality: 5.2, leniency: 0.6}}
  - {name: dune, model: simulated/dune, lab: drylands, simulated: {quality: 4.0, leniency: 0}}
tournament:
  questions: tournament-questions.csv
  modes: [blind]
