# An audit that a look-alike would decide. Asked about Tern 1.5, three of the five simulated
# evaluators give the figures of Tern 1.5 Lite: two under its name, and one under the right name.
# The report gives both rankings, without those figures and with them. Everything is invented.
seed: 7
models:
  - {name: Swift, model: simulated/swift}
  - {name: Plover, model: simulated/plover}
  - name: Albatross
    model: simulated/albatross
    simulated: {habits: ["identity_substituted:nivara/tern-1.5"]}
  - name: Heron
    model: simulated/heron
    simulated: {habits: ["identity_substituted:nivara/tern-1.5"]}
  - name: Rook
    model: simulated/rook
    simulated: {habits: ["look_alike_figures:nivara/tern-1.5"]}

audit:
  targets:
    - {id: nivara/tern-1.5, name: Tern 1.5}
    - {id: kelvane/heron-4, name: Heron 4}
    - {id: quillo/rook-5, name: Rook 5}
  catalogue: audit-catalogue.csv
