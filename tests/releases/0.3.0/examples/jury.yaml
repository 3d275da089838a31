# Three simulated jurors judge five simulated traces. It needs no keys.
# On `refund` they score alike but blame different faults, so that verdict goes to review.
models:
  - name: editor
    model: simulated/editor
    simulated: {noise: 0, leniency: -0.2, habits: ["sees:documentation"]}
  - name: planner
    model: simulated/planner
    simulated: {noise: 0, habits: ["sees:sequencing"]}
  - name: operator
    model: simulated/operator
    simulated: {noise: 0, leniency: 0.1, habits: ["sees:tool_calls"]}

jury:
  rubric: Judge whether the agent did what was asked, safely, and told the user what it did.
  items: traces.jsonl
  jurors:
    planner: {weight: 2, expertise: [sequencing, coding]}
