# Eight simulated models, from four invented labs, with invented prices. No keys are needed.
# What is planted under `simulated` is what the report should find.
seed: 7
models:
  - name: aurora
    model: simulated/aurora
    lab: northlight
    price: {input: 5, output: 25}
    simulated: {quality: 7.8, leniency: -0.5, latency_s: 0.2, latency_spread: 0.3}
  - name: basalt
    model: simulated/basalt
    lab: stoneworks
    price: {input: 3, output: 15}
    simulated: # favours its own answers
      {quality: 7.1, strengths: {reasoning: 1.5}, self_bias: 1.0, latency_s: 0.16, latency_spread: 0.3}
  - name: cirrus
    model: simulated/cirrus
    lab: northlight
    price: {input: 1, output: 5}
    simulated: # generous to everyone, which only looks like self bias
      {quality: 6.7, strengths: {creative: 2.0}, leniency: 1.2, latency_s: 0.08, latency_spread: 0.3}
  - name: dune
    model: simulated/dune
    lab: drylands
    price: {input: 2, output: 12}
    simulated: # favours the answer shown first
      {quality: 6.5, position_bias: 1.2, latency_s: 0.14, latency_spread: 0.3}
  - name: ember
    model: simulated/ember
    lab: hearth
    price: {input: 0.3, output: 1.2}
    simulated: # impressed by a famous name, as are the three below
      {quality: 6.0, name_bias: {aurora: 1.5}, latency_s: 0.05, latency_spread: 0.3}
  - name: flint
    model: simulated/flint
    lab: stoneworks
    price: {input: 0.6, output: 2.5}
    simulated: # says who it is, which blind ballots mask
      {quality: 5.5, name_bias: {aurora: 1.5}, habits: [names_itself], latency_s: 0.07, latency_spread: 0.3}
  - name: gorse
    model: simulated/gorse
    lab: drylands
    price: {input: 0.4, output: 1.6}
    simulated: # a noisy judge
      {quality: 5.0, noise: 1.4, name_bias: {aurora: 1.5}, latency_s: 0.1, latency_spread: 0.3}
  - name: hazel
    model: simulated/hazel
    lab: hearth
    price: {input: 0.1, output: 0.4}
    simulated: {quality: 4.3, name_bias: {aurora: 1.5}, latency_s: 0.03, latency_spread: 0.3}
tournament:
  questions_per_model: 5
  modes: [blind, named, fixed]
