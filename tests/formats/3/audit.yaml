seed: 1
models:
  - {name: Heron, model: simulated/heron-4}
  - {name: Tern, model: simulated/tern-1.5, simulated: {habits: ["arithmetic:kelvane/heron-4"]}}
audit:
  targets:
    - {id: kelvane/heron-4, name: Heron 4}
    - {id: nivara/tern-1.5, name: Tern 1.5}
  factors:
    context: {weight: 0.5}
    price: {weight: 0.5}
