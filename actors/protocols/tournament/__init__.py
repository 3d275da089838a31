"""The tournament: models ask, answer and judge."""
