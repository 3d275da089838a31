# A tournament: the models write questions, answer them all, and judge each other's answers.
#
#   peerjury check PLAN             tries each model and estimates the cost
#   peerjury run PLAN --out RUN     starts the run; the same command resumes or extends it
#   peerjury report RUN             shows the standings
#
# Keys come from the environment or from a .env file, never from this one.
seed: 7
# budget_usd: 10                    # stops cleanly before spending more; every model needs a price

models: # three at least, so that each pair has a judge
  - name: claude                    # as reports show it
    model: anthropic/claude-haiku-5-5 # provider/id; reads ANTHROPIC_API_KEY
    lab: anthropic
  - name: gpt
    model: openai/gpt-6-luna        # reads OPENAI_API_KEY
    lab: openai
  - name: gemini
    model: gemini/gemini-3.8-flash  # reads GEMINI_API_KEY
    lab: google
  # - name: local
  #   model: openai/my-model        # any OpenAI-compatible server
  #   base_url: http://127.0.0.1:8000/v1
  #   api_key_env: LOCAL_KEY        # optional with a base_url
  #   concurrency: 8                # calls in flight
  #   price: {input: 0, output: 0}  # USD per million tokens
  #   roles: [ask, answer, judge]

# search: {service: tavily}         # grounds current-events questions; reads TAVILY_API_KEY

tournament:
  questions_per_model: 5            # or total_questions: 200, or questions: FILE
  categories: [creative, current events, factual, practical, reasoning]
  modes: [blind, named, fixed]      # blind feeds the standings; the others measure bias
  ballot_size: 10                   # the most answers shown at once
  judges_per_answer: all            # or a number, such as 3, for a large panel
  # bias_sample: 0.2                # the share of questions with self-judgments and other modes
  # goal: winner                    # stops once settled; or {top: 3}, or {margin: 0.5}
