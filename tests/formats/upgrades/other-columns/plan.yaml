models:
  - {name: bot, model: python/bot.py:answer, version: "1"}
  - {name: ann, model: simulated/ann, roles: [answer]}
  - {name: judge, model: simulated/judge, roles: [judge]}
tournament: {questions: questions.csv, modes: [blind]}
