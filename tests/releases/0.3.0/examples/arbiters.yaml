# Three simulated arbiters for `peerjury arbitrate`. The chair sees only what the others differ on.
models:
  - {name: Owl, model: simulated/owl, roles: [arbiter]}
  - {name: Dodo, model: simulated/dodo, roles: [arbiter], simulated: {habits: [credulous], leniency: 1}}
  - {name: Crane, model: simulated/crane, roles: [arbiter], simulated: {habits: [stubborn]}}
arbitration:
  name: chaired
  pattern: chair
  chair: Crane
