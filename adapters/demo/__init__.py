"""The whole loop, shown on a stream whose true labels the daemon never sees."""
