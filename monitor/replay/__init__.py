"""Retraining policies, compared on labelled history."""
