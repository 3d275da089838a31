"""One report against another: other runs, other rules, and the gate."""
