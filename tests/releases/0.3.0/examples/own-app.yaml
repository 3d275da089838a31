# A function against two models. The models and the judges are simulated, so the ranking means nothing.
seed: 7
models:
  - {name: my-agent, model: python/own-app.py:agent, version: "1", price: {call: 0}}
  # - {name: my-app, model: python/own-app.py:over_http, timeout_s: 60}
  - {name: aurora, model: simulated/aurora, simulated: {quality: 7.5}}
  - {name: basalt, model: simulated/basalt, simulated: {quality: 6.3}}
tournament:
  questions: tournament-questions.csv
  as_written: true
  modes: [blind]
