"""Plans, tables and other tools' files, read into events."""
