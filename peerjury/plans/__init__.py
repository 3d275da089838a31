"""Plans and rules as people type them."""
