"""What the stream's own labels show, and which documents are worth labelling."""
