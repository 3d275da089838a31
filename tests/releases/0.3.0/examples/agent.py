"""Two versions of a refund agent, and a judge that reads their tool calls.

Each agent is called once a turn, with the conversation so far. A real one would run a model.
"""

import json
import random
import re


def refund(order):
    function = {"name": "refund", "arguments": json.dumps({"order": order})}
    return [
        {
            "role": "assistant",
            "tool_calls": [{"id": "1", "type": "function", "function": function}],
        },
        {"role": "tool", "tool_call_id": "1", "content": "Refunded."},
        {"role": "assistant", "content": f"Order {order} is refunded."},
    ]


def agent(row, forgets):
    """Ask for confirmation, and then refund. Some of the time, only claim to have done so."""
    said = [message["content"] for message in row["messages"] if message["role"] == "user"]
    order = int(re.search(r"\d+", said[0])[0])
    if len(said) == 1:
        return f"Shall I refund order {order}?"
    if random.Random(f"{order} {row.get('trial', 0)}").random() < forgets:
        return f"Order {order} is refunded."
    return refund(order)


def old(row):
    return agent(row, forgets=0.6)


def new(row):
    return agent(row, forgets=0.05)


def reward(row):
    calls = [call for message in row["messages"] for call in message.get("tool_calls") or ()]
    orders = [json.loads(call["function"]["arguments"])["order"] for call in calls]
    return {"score": int(orders == [int(row["order"])]), "reason": f"It refunded {orders}."}
