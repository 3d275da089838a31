# The answers of compare.yaml, judged again in pairs. Only the judging is paid for.
#
#   peerjury run examples/compare.yaml --out runs/compare
#   peerjury run examples/compare-pairs.yaml --out runs/pairs
seed: 7
models:
  - name: oak
    model: simulated/oak
    price: &price {input: 0.2, output: 1}
    roles: [judge]
    simulated: {position_bias: 1}   # leans to the first answer
  - {name: yew, model: simulated/yew, price: *price, roles: [judge], simulated: {leniency: -1}}

tournament:
  answers: [../runs/compare]        # paths start from this file's folder
  ballot: pairwise
  # baseline: small-strict          # everyone meets only this one: four pairs in place of ten
  rubric: Judge as the customer would. A promise that the context does not make is a grave fault.
