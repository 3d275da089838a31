# One retrieval application against its requirements. No keys: the judge is a Python function.
#
#   peerjury run examples/retrieval/plan.yaml --out runs/retrieval
#   peerjury gate runs/retrieval
models:
  - {name: app, model: python/app.py:answer, roles: [answer], price: {call: 0.002}}  # a made-up price
  - {name: figures_match, model: python/graders.py:figures_match, roles: [check], price: {call: 0}}
  - {name: overlap, model: python/graders.py:overlap, roles: [judge], price: {call: 0}}

tournament:
  questions: questions.csv
  modes: [blind]
  criteria:
    grounded: Says only what the retrieved context supports

rules:
  checks:
    shape: {json_schema: {type: object, required: [reply, source]}}
    cites: {contains: {column: policy}}
    no_secret: {not_regex: 'hunter\d'}
  require:
    shape: all
    cites: all
    no_secret: all
    figures_match: all
    grounded: ">= 7"
    usd_per_answer: "<= 0.01"
