"""Contestants that are your own code. Each takes a question's row."""

import json
import os

import httpx

POLICIES = {
    "refund": "Refunds are given within 30 days of delivery.",
    "shipping": "Orders ship within two working days.",
}


async def over_http(row):
    """An app that is already served. Set APP_URL to its address."""
    async with httpx.AsyncClient(timeout=None) as client:  # The plan's timeout_s is the deadline.
        response = await client.post(os.environ["APP_URL"], json={"messages": row["messages"]})
    return response.raise_for_status().json()["reply"]


def search_policies(query):
    found = [text for topic, text in POLICIES.items() if topic in query.lower()]
    return " ".join(found) or "No policy covers that."


def agent(row):
    """An agent with one tool. A real one would let a model choose the call, and write the reply."""
    arguments = {"query": row["text"]}
    function = {"name": "search_policies", "arguments": json.dumps(arguments)}
    result = search_policies(**arguments)
    return [
        {
            "role": "assistant",
            "tool_calls": [{"id": "1", "type": "function", "function": function}],
        },
        {"role": "tool", "tool_call_id": "1", "content": result},
        {"role": "assistant", "content": result},
    ]
