"""Adding data sets to a run, for `peerjury import`."""
