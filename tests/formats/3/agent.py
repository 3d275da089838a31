def answer(row):
    call = {"id": "1", "type": "function", "function": {"name": "refund", "arguments": "{}"}}
    return [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "Done."},
        {"role": "assistant", "content": "You have been refunded."},
    ]


def refunds(row):
    return "refund" in row["answer"]
