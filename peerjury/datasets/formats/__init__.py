"""Other tools' files, one module each."""
