# An audit: each evaluator, alone, publishes sourced figures for every target, then scores them.
#
#   peerjury check PLAN             tries each model and estimates the cost
#   peerjury run PLAN --out RUN     starts the run; the same command resumes or extends it
#   peerjury report RUN             shows the ranking, the flags and the tipping points
#
# Keys come from the environment or from a .env file, never from this one.
seed: 7
# budget_usd: 5                     # stops cleanly before spending more; every model needs a price

models: # the evaluators; it takes four to tell an outlier
  - {name: claude, model: anthropic/claude-haiku-5-5, lab: anthropic} # reads ANTHROPIC_API_KEY
  - {name: gpt, model: openai/gpt-6-luna, lab: openai}                # reads OPENAI_API_KEY
  - {name: gemini, model: gemini/gemini-3.8-flash, lab: google}       # reads GEMINI_API_KEY
  # - {name: local, model: openai/my-model, base_url: "http://127.0.0.1:8000/v1"}
  # - {name: chair, model: openrouter/deepseek/deepseek-v4-pro, roles: [arbiter]} # not a target

# search: {service: tavily}         # one search for each target, shown to every evaluator

audit:
  targets:                          # an evaluator that is a target is checked for self favour
    - id: anthropic/claude-haiku-5-5 # evaluators are given this id, and must cite it
      name: Claude Haiku 5.5
      # url: https://example.org/model-card
      # aliases: [Haiku 5.5]        # other names that mean exactly this model
      # release_date: YYYY-MM-DD    # claims dated earlier are stale
    - {id: openai/gpt-6-luna, name: GPT-6 Luna}
    - {id: google/gemini-3.8-flash, name: Gemini 3.8 Flash}
  # catalogue: models.csv           # other known models (id, name), to tell a substitution

  # This is the default framework. The weights must sum to 1.
  # factors:
  #   intelligence: {weight: 0.25, metrics: [hle, mmlu_pro, arc_agi]}
  #   reasoning: {weight: 0.20, metrics: [aime, gpqa, swe_bench_pro]}
  #   openness: {weight: 0.15}      # without `metrics`, a built-in factor keeps its definition
  #   ecosystem: {weight: 0.10}
  #   context: {weight: 0.10, metrics: [context], anchor: 2000000}
  #   speed: {weight: 0.10, metrics: [speed], anchor: 200, description: output tokens per second}
  #   price: {weight: 0.10, metrics: [price], anchor: 0.30, better: lower, denominator: input}
