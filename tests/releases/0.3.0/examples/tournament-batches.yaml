# Four simulated models, three of them in batches at half their price. Every figure is invented.
seed: 7
models:
  - {name: Heron, model: simulated/heron, batch: true, price: &price {input: 2, output: 10}, simulated: {quality: 8}}
  - {name: Tern, model: simulated/tern, batch: true, price: *price, simulated: {quality: 7}}
  - {name: Plover, model: simulated/plover, batch: true, price: *price, simulated: {quality: 6}}
  - {name: Wren, model: simulated/wren, price: *price, simulated: {quality: 5}}
tournament:
  questions_per_model: 3
  modes: [blind]
