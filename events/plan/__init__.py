"""What a user asks for. `plan.Plan` is the whole; each section has its own module."""
