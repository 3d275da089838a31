# Simulated models with different strengths and prices, for `peerjury route` and `peerjury serve`.
seed: 7
models:
  - name: allrounder
    model: simulated/allrounder
    lab: north
    price: {input: 5, output: 25}
    simulated: {quality: 6.8}
  - name: compact
    model: simulated/compact
    lab: north
    price: {input: 0.3, output: 1.5}
    simulated: {quality: 5.4, strengths: {factual: 1.4}}
  - name: logician
    model: simulated/logician
    lab: east
    price: {input: 3, output: 12}
    simulated: {quality: 5.4, strengths: {reasoning: 2.8}}
  - name: poet
    model: simulated/poet
    lab: west
    price: {input: 1, output: 4}
    simulated: {quality: 5.2, strengths: {creative: 3.0}}
tournament:
  questions_per_model: 24
  categories: [creative, factual, reasoning]
  modes: [blind]
routing:
  max_cost_usd: 0.001                 # the capped tier: the best model under this, per answer
  escalate: {chars: 4000, tools: true, phrases: [step by step]}
monitoring:
  re_eval_interval: 7d
  budget_usd: 20
