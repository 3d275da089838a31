"""What the commands print of results that only `app` has."""
