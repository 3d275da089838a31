"""The application under test. It retrieves a policy, and answers with it."""

import json
import re

POLICIES = {
    "POL-1": "A refund is paid within 30 days of delivery.",
    "POL-2": "Shipping takes 2 working days.",
    "POL-3": "The warranty covers repairs for 24 months.",
    "POL-4": "A password reset link expires after 15 minutes.",
    "POL-5": "An invoice is emailed within 1 hour of payment.",
    "POL-6": "You can cancel an order for 12 hours.",
}


def words(text):
    return set(re.findall(r"[a-z]{6,}", text.lower()))


def retrieve(question):
    return max(POLICIES, key=lambda name: len(words(POLICIES[name]) & words(question)))


def answer(row):
    source = retrieve(row["text"])
    reply = POLICIES[source]  # A real application would have a model write this.
    return {"answer": json.dumps({"reply": reply, "source": source}), "context": POLICIES[source]}
