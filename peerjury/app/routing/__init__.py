"""From runs to a routing policy."""
