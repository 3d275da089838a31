"""The pages of runs, served live."""
