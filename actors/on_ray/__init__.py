"""The engine on Ray. Nothing outside this package imports Ray."""
