models:
  - {name: owl, model: simulated/owl, roles: [arbiter]}
  - {name: dodo, model: simulated/dodo, roles: [arbiter]}
  - {name: crane, model: simulated/crane, roles: [arbiter]}
arbitration: {name: debate, pattern: debate}
