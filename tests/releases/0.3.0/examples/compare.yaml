# Which model and which prompt should a support bot use? Two prompts on two simulated models, and
# one Python function. No keys: the models' qualities are planted, and no prompt changes them.
#
#   peerjury run examples/compare.yaml --out runs/compare
seed: 7
models:
  - name: large-strict
    model: simulated/large
    price: &large {input: 3, output: 15}    # USD per million tokens; made up
    system: &strict You are Acme's support agent. Say only what the context supports.
    roles: [answer]
    simulated: {quality: 8, criteria: {grounded: 1, tone: -1.5}}
  - name: large-warm
    model: simulated/large
    price: *large
    system: &warm You are Acme's support agent. Be warm, and always offer a way forward.
    roles: [answer]
    simulated: {quality: 7, criteria: {grounded: -1.5, tone: 2, brief: -1}}
  - name: small-strict
    model: simulated/small
    price: &small {input: 0.2, output: 1}
    system: *strict
    roles: [answer]
    simulated: {quality: 6, criteria: {grounded: 1, tone: -1.5}}
  - name: small-warm
    model: simulated/small
    price: *small
    system: *warm
    roles: [answer]
    simulated: {quality: 4.5, criteria: {grounded: -1.5, tone: 2, brief: -1}}
  - name: quoting-bot
    model: python/compare-bot.py:answer
    version: "1"
    price: {call: 0}
    roles: [answer]
  - {name: oak, model: simulated/oak, roles: [judge], price: *small, simulated: {position_bias: 1}}
  - {name: yew, model: simulated/yew, roles: [judge], price: *small, simulated: {leniency: -1}}

tournament:
  questions: compare-conversations.jsonl
  modes: [blind]
  rubric: Judge as the customer would. A promise that the context does not make is a grave fault.
  criteria:
    grounded: Says only what the context supports
    helpful: Solves the problem, or gives the next step
    tone: Polite and calm
    brief: No longer than it needs to be
