"""The live pages and the router, behind one guard."""
