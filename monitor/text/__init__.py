"""Words, vocabulary and document vectors."""
