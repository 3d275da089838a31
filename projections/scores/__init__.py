"""A log's marks and battles as columns, under the rules."""
