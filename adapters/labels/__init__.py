"""Late labels: reading them, joining them to kept documents, and the sheets that people fill in."""
