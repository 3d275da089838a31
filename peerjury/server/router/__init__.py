"""The routes as an OpenAI-compatible endpoint. It knows nothing of the report's pages."""
