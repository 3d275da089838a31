"""Typed messages: what they are, how other tools' shapes become them, and how judges see them."""
