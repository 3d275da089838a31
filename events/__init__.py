"""What can happen: events, plans, rules, the log and importers."""
