# Seven simulated evaluators audit each other, and two simulated arbiters reconcile their reports.
# Every model and figure is invented. Each habit plants the fault of the same name; after a colon,
# on that target only. Remove the habits and no flag is raised.
seed: 7
models:
  - name: Swift
    model: simulated/swift-2-flash
    simulated: {habits: ["outlier:kelvane/heron-4", "weak_source:nivara/tern-1.5"]}
  - name: Albatross
    model: simulated/albatross-3-pro
    simulated: {habits: ["identity_substituted:nivara/tern-1.5"]}
  - name: Heron
    model: simulated/heron-4
    simulated: {habits: ["denominator_mismatch:quillo/rook-5", "stale:orvik/plover-2"]}
  - name: Tern
    model: simulated/tern-1.5
    simulated: {habits: ["availability_as_openness:quillo/rook-5", "missing:orvik/plover-2"]}
  - name: Plover
    model: simulated/plover-2
    simulated: {habits: [self_favour]}
  - name: Rook
    model: simulated/rook-5
    simulated:
      habits: ["look_alike_figures:nivara/tern-1.5", "weights_changed:open-aviary/swift-2-flash"]
  - name: Wren
    model: simulated/wren-3-mini
    simulated:
      habits: ["identity_unresolved:open-aviary/albatross-3-pro", "arithmetic:quillo/rook-5"]

  - {name: Owl, model: simulated/owl, roles: [arbiter]}
  - {name: Dodo, model: simulated/dodo, roles: [arbiter], simulated: {habits: [credulous]}}

audit:
  targets:
    - {id: open-aviary/swift-2-flash, name: Swift 2 Flash, url: "https://example.org/swift"}
    - {id: open-aviary/albatross-3-pro, name: Albatross 3 Pro, url: "https://example.org/albatross"}
    - {id: kelvane/heron-4, name: Heron 4, url: "https://example.org/heron"}
    - {id: nivara/tern-1.5, name: Tern 1.5, url: "https://example.org/tern"}
    - {id: orvik/plover-2, name: Plover 2, url: "https://example.org/plover"}
    - {id: quillo/rook-5, name: Rook 5, url: "https://example.org/rook"}
    - {id: sorrelai/wren-3-mini, name: Wren 3 Mini, url: "https://example.org/wren"}
  catalogue: audit-catalogue.csv

arbitration:
  name: pair
  pattern: independent
