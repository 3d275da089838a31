# Arbiters for a finished run of any kind. Only their calls are paid for.
#
#   peerjury arbitrate RUN --plan PLAN      adds the experiment; the same command resumes it
#   peerjury report RUN                     compares it with the panel and with other experiments
#
# Keys come from the environment or from a .env file, never from this one.
# budget_usd: 5                     # stops cleanly before spending more; every model needs a price

models: # none may be, or be named as, a ranked model; one from a ranked lab gets a warning
  - {name: opus, model: anthropic/claude-opus-5-5, lab: anthropic, roles: [arbiter]}
  - {name: sol, model: openai/gpt-6-sol, lab: openai, roles: [arbiter]}
  # - {name: pro, model: gemini/gemini-3.1-pro-preview, lab: google, roles: [arbiter]}

arbitration:
  name: second-opinion              # the experiment; give each line-up a name of its own
  pattern: independent              # or deliberation; with three arbiters, also chair or debate
  # chair: pro                      # sees only what the others differ on
  # rounds: 3                       # the most rounds of deliberation
  # disputes: 20                    # the most answers to rule on; an audit's matrix is taken whole
  # tolerance: 0.05                 # rulings further apart than this share of the scale differ
