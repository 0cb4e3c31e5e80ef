"""Fitting classifiers, and judging whether a new one may take over."""
