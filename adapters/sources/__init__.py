"""Streams of records that can be resumed from a saved position."""
