"""Factor audits: from evaluators' claims to flags, a consensus and a ranking."""
