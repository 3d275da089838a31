models:
- name: a
  model: simulated/a
  roles: [answer]
- name: b
  model: simulated/b
  roles: [answer]
- name: j1
  model: simulated/j1
  roles: [judge]
- name: j2
  model: simulated/j2
  roles: [judge]
tournament:
  questions: questions.jsonl
  answers: [answers.jsonl]
  modes: [blind]
