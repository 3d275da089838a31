"""Who makes it happen: the supervisor, the model actors and the log writer."""
