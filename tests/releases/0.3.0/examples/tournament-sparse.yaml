# A sparse design: three judges for each answer, and a fixed total of questions.
# The models are simulated and their prices invented.
seed: 7
models:
  - {name: aurora, model: simulated/aurora, lab: northlight, price: {input: 1, output: 5},
     simulated: {quality: 7.8, leniency: -0.4}}
  - {name: basalt, model: simulated/basalt, lab: stoneworks, price: {input: 1, output: 5},
     simulated: {quality: 7.3, leniency: 0.3}}
  - {name: cirrus, model: simulated/cirrus, lab: northlight, price: {input: 1, output: 5},
     simulated: {quality: 6.8, leniency: 0.6}}
  - {name: dune, model: simulated/dune, lab: drylands, price: {input: 1, output: 5},
     simulated: {quality: 6.3, leniency: 0}}
  - {name: ember, model: simulated/ember, lab: hearth, price: {input: 1, output: 5},
     simulated: {quality: 5.8, leniency: -0.3}}
  - {name: flint, model: simulated/flint, lab: stoneworks, price: {input: 1, output: 5},
     simulated: {quality: 5.3, leniency: 0.2}}
  - {name: gorse, model: simulated/gorse, lab: drylands, price: {input: 1, output: 5},
     simulated: {quality: 4.8, leniency: -0.5}}
  - {name: hazel, model: simulated/hazel, lab: hearth, price: {input: 1, output: 5},
     simulated: {quality: 4.3, leniency: 0.1}}
tournament:
  total_questions: 60
  judges_per_answer: 3
  ballot_size: 5
