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
- name: x
  model: imported/x
  roles: [answer]
- name: y
  model: imported/y
  roles: [answer]
- name: z
  model: imported/z
  roles: [answer]
tournament:
  questions: later.jsonl
  modes: [blind]
