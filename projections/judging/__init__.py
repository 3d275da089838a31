"""How the judges behave, alone and together."""
