"""Images and PDFs: what they are, and how their bytes reach a run."""
