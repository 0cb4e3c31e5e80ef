"""Reads a source as the daemon does, and keeps all that it gave."""

import json
import time


def documents(count, name="message"):
    return [{"text": text} for text in texts(count, name)]


def texts(count, name="message"):
    return [f"{name} {number}" for number in range(count)]


class Reading:
    def __init__(self, source, positions=None):
        self.source = source
        self.positions = dict(positions or {})
        self.records, self.rejected, self.lost = [], [], 0

    @property
    def texts(self):
        return [record.text for record in self.records]

    @property
    def offsets(self):
        return {key.removeprefix("kafka:"): value["offset"] for key, value in self.positions.items()}

    def poll(self, limit=250):
        batch = self.source.poll(limit)
        assert len(batch.records) + len(batch.rejected) <= limit
        self.records += batch.records
        self.rejected += batch.rejected
        self.lost += batch.lost
        self.positions |= json.loads(json.dumps(batch.positions))
        self.source.committed()

    def until(self, condition, limit=lambda: 250):
        deadline = time.monotonic() + 90  # only keeps a failure from hanging
        while not condition():
            assert time.monotonic() < deadline, f"stuck at {len(self.records)}: {self.source.health()}"
            self.poll(limit())
        return self

    def to_count(self, count):
        return self.until(lambda: len(self.records) == count, lambda: min(250, count - len(self.records)))

    def to_end(self):
        return self.until(self.source.exhausted)
