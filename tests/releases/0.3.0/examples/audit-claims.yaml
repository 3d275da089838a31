# The plan for audit-claims.csv: five reports made elsewhere, on an invented model.
audit:
  targets:
    - {id: nivara/tern-1.5, name: Tern 1.5}
  catalogue: audit-catalogue.csv
  factors:
    intelligence: {weight: 0.6, metrics: [hle]}
    context: {weight: 0.2}
    price: {weight: 0.2}
