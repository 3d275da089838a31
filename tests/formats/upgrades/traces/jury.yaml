models:
- name: j1
  model: simulated/j1
  roles: [judge]
- name: j2
  model: simulated/j2
  roles: [judge]
jury: {rubric: 'Is it right?', items: answers.jsonl}
