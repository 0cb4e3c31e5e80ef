"""Drift verdicts and incidents beside the peers, and the two papers' analyses."""
