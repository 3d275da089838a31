# Rules decide how a log is read, and cost nothing to change:
#   peerjury replay RUN --rules examples/rules.yaml
# Every key is optional. A name that the run does not have is an error.

exclude_self: true            # leave out what a judge said of its own answers
judge_weights: reliability    # equal | by_lab | peer_rank | reliability | {NAME: 2, OTHER: 0}
category_weights:             # categories left unnamed weigh 1
  reasoning: 2
rank_by: elo                  # adjusted_score | peer_score | elo | win_rate

# criterion_weights: {correctness: 0.6, clarity: 0.4}    # for scores that have criteria
# exclude: {judges: [NAME], models: [NAME], questions: [ID]}
# elo: {method: sequential, k: 32, start: 1500}
