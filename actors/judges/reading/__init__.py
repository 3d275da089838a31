"""Reading what a model meant from what it wrote."""
