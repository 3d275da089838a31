seed: 1
models:
  - {name: bot, model: python/agent.py:answer, version: "1", roles: [answer], price: {call: 0.01}}
  - {name: ash, model: simulated/ash, roles: [answer], price: &price {input: 1, output: 2}}
  - {name: customer, model: simulated/customer, roles: [user], price: *price}
  - {name: birch, model: simulated/birch, roles: [judge], batch: true, price: *price}
  - {name: refunds, model: python/agent.py:refunds, version: "1", roles: [check], price: {call: 0}}
tournament:
  questions: agent.jsonl
  trials: 2
  max_turns: 2
  modes: [blind]
