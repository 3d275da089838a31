"""The supervisor, and the queues, budget and resuming that it works with."""
