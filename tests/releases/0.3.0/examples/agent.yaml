# Two versions of an agent each talk to a user, four times a scenario. The user is simulated and
# needs no key: it agrees once and then ends the conversation.
models:
  - {name: old, model: python/agent.py:old, roles: [answer], price: {call: 0}, concurrency: 2}
  - {name: new, model: python/agent.py:new, roles: [answer], price: {call: 0}, concurrency: 2}
  - {name: customer, model: simulated/customer, roles: [user]}
  - {name: reward, model: python/agent.py:reward, roles: [judge], price: {call: 0}, concurrency: 2}
tournament:
  questions: agent-scenarios.csv
  trials: 4
  max_turns: 5
  scale: [0, 1]
  modes: [blind]
