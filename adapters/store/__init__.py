"""The state folder: one SQLite database, one writer, any number of readers."""
