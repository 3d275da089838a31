# For a run of compare.yaml: rank by the criteria, with tone counting most.
criterion_weights: {tone: 3, grounded: 1, helpful: 1}
