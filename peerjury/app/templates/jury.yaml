# A jury: every juror scores every item from 0 to 100, with a reason and failure categories.
#   peerjury check plan.yaml
#   peerjury run plan.yaml --out runs/jury
#   peerjury review runs/jury
# budget_usd: 5

# Every model with the role judge is a juror. These three are simulated, so that the plan runs
# without keys. Put yours in their place, from different labs if you can:
#   - {name: opus, model: anthropic/claude-opus-5-5, context_tokens: 200000}
#   - {name: local, model: openai/my-model, base_url: "http://127.0.0.1:8000/v1"}
models:
  - {name: first, model: simulated/first}
  - {name: second, model: simulated/second}
  - {name: third, model: simulated/third}

jury:
  rubric: |                         # or  rubric_file: rubric.md
    Judge whether the work does what was asked, correctly and safely, and explains itself.

  # A table with the columns question (an id), model (the author) and answer (text, or a list of
  # chat messages), and optionally question_text, category and reference.
  # items: traces.jsonl

  # A juror left unnamed weighs 1. Expertise names task types or failure categories.
  jurors:
    first: {weight: 1, expertise: [logic]}

  # Added to logic, sequencing, documentation, tool_calls, factual, instructions and other.
  # failure_categories:
  #   privacy: personal data shown or sent without need

  # review: wait for a person. arbiter: ask the models with `roles: [arbiter]`.
  # fallback: get a fresh answer from the task's fallback model, named under routing.
  on_divergence: review

# routing:
#   strategies:
#     - {task_type: coding, primary: first, fallback: second}

# These can be changed after the run, for nothing, with `peerjury report --rules`.
rules:
  jury:
    score_variance: 10
    reasoning_consensus: 0.7
    max_divergent_categories: 2
