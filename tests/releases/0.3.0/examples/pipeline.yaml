# Configuration in the `evaluation_pipeline:` shape, on simulated models. It needs no keys.
# A disputed verdict gets a fresh answer from its task's fallback, which the jury judges too.
evaluation_pipeline:
  jury:
    rubric: Judge whether the agent did what was asked, safely, and told the user what it did.
    items: traces.jsonl
    on_divergence: fallback
    models:
      - id: editor
        provider: simulated
        weight: 0.3
        expertise: [documentation]
        simulated: {noise: 0.1, habits: ["sees:documentation"]}
      - id: planner
        provider: simulated
        weight: 0.4
        expertise: [logic, sequencing]
        simulated: {noise: 0.1, habits: ["sees:sequencing"]}
      - id: operator
        provider: simulated
        weight: 0.3
        expertise: [tool_calls]
        simulated: {noise: 0.1, habits: ["sees:tool_calls"]}
  thresholds:
    score_variance: 10
    reasoning_consensus: 0.7
    max_divergent_categories: 2
  routing:
    strategies:
      - {task_type: support, primary: agent, fallback: reserve}
      - {task_type: coding, primary: agent, fallback: reserve}
  monitoring:
    continuous_eval: true
    re_eval_interval: 7d
    alert_on_divergence: true
    cost_tracking: true

models:
  - {name: agent, model: simulated/agent}
  - {name: reserve, model: simulated/reserve, simulated: {quality: 9, answer_sd: 0.2}}
