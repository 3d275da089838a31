models:
  - {name: owl, model: simulated/owl, roles: [arbiter]}
arbitration: {name: alone}
