seed: 1
budget_usd: 6
models:
- name: ash
  model: simulated/ash
  lab: north
  price:
    input: 1
    output: 2
  simulated:
    quality: 8
- name: birch
  model: simulated/birch
  lab: north
  price:
    input: 1
    output: 2
  simulated:
    quality: 6
    serves: birch-mini
- name: cedar
  model: simulated/cedar
  lab: south
  price:
    input: 1
    output: 2
  simulated:
    quality: 4
    faults:
      refusal: 0.2
search:
  service: searxng
  base_url: http://127.0.0.1:40483
  results: 1
  price_usd: 0
tournament:
  total_questions: 2
  categories:
  - current events
  - factual
  modes:
  - blind
  - named
  - fixed
