# tournament.yaml with a ninth simulated model, planted between cirrus and dune.
# Run it into the same folder, and only the newcomer's share is bought.
seed: 7
models:
  - {name: aurora, model: simulated/aurora, lab: northlight, simulated: {quality: 7.8, leniency: -0.4}}
  - {name: basalt, model: simulated/basalt, lab: stoneworks, simulated: {quality: 7.3, leniency: 0.3}}
  - {name: cirrus, model: simulated/cirrus, lab: northlight, simulated: {quality: 6.8, leniency: 0.6}}
  - {name: dune, model: simulated/dune, lab: drylands, simulated: {quality: 6.3, leniency: 0}}
  - {name: ember, model: simulated/ember, lab: hearth, simulated: {quality: 5.8, leniency: -0.3}}
  - {name: flint, model: simulated/flint, lab: stoneworks, simulated: {quality: 5.3, leniency: 0.2}}
  - {name: gorse, model: simulated/gorse, lab: drylands, simulated: {quality: 4.8, leniency: -0.5}}
  - {name: hazel, model: simulated/hazel, lab: hearth, simulated: {quality: 4.3, leniency: 0.1}}
  - {name: iris, model: simulated/iris, lab: meadow, simulated: {quality: 6.55}}
tournament:
  questions_per_model: 25
  modes: [blind, named, fixed]
