# Compare your own systems: contestants answer your questions, and other models judge them blind.
#
#   peerjury check PLAN             tries each model and estimates the cost
#   peerjury run PLAN --out RUN     starts the run; the same command resumes or extends it
#   peerjury report RUN             shows the standings, and each contestant by criterion
#
# Keys come from the environment or from a .env file, never from this one.
seed: 7
# budget_usd: 10                    # stops cleanly before spending more; every model needs a price

models:
  # Contestants. One model may enter several times, with other prompts.
  - name: current                   # as reports show it
    model: openai/gpt-6-luna        # provider/id; reads OPENAI_API_KEY
    system: You are Acme's support agent. # or system_file; judges never see it
    roles: [answer]
  - name: candidate
    model: openai/gpt-6-luna
    system: You are Acme's support agent. Use only the context, and say when it has no answer.
    roles: [answer]
  # - name: my-app
  #   model: python/app.py:answer   # your own function
  #   version: "1"                  # change it when the code changes
  #   roles: [answer]

  # Judges. Take them from other labs than the contestants', since models favour their own.
  - name: claude
    model: anthropic/claude-haiku-5-5 # reads ANTHROPIC_API_KEY
    roles: [judge]
  - name: gemini
    model: gemini/gemini-3.8-flash  # reads GEMINI_API_KEY
    roles: [judge]

tournament:
  questions: questions.jsonl        # text, messages or turns; optionally context and rubric
  as_written: true                  # adds no instructions of ours to a question
  modes: [blind]                    # judges never learn who answered
  rubric: Judge as the customer would. An answer that goes beyond the context is wrong. # or rubric_file
  criteria:                         # each gets a score of its own
    grounded: Says only what the context supports
    helpful: Solves the problem, or gives the next step
    tone: Polite and brief
  # scale: [1, 5]                   # 1 to 10 unless set
  # ballot: pairwise                # asks which of two is better, in both orders
  # baseline: current               # with pairwise: everyone meets only this one
  # answers: [runs/earlier]         # tables or runs; only what they lack is paid for
