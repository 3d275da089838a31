"""Results as people read them: terminal text, Markdown and HTML."""
