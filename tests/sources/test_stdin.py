import gzip
import os
import sys

import pytest

from adapters.reading.options import ReadOptions
from adapters.sources.stdin import StdinSource
from monitor.errors import InputError


@pytest.fixture
def pipe(monkeypatch):
    reading, writing = os.pipe()
    with os.fdopen(reading) as stdin, os.fdopen(writing, "wb", buffering=0) as writer:
        monkeypatch.setattr(sys, "stdin", stdin)
        yield writer


def texts(batch):
    return [record.text for record in batch.records]


def test_records_arrive_before_the_pipe_closes(pipe):
    source = StdinSource(ReadOptions(), once=False)
    assert texts(source.poll(10)) == []
    pipe.write(b'{"text": "a"}\noops\n{"text": "b')
    batch = source.poll(10)
    assert (texts(batch), [r.position for r in batch.rejected], batch.positions) == (["a"], ["stdin:2"], {})
    pipe.write(b'c"}\n')
    assert texts(source.poll(10)) == ["bc"]
    assert not source.exhausted()
    assert source.health().caught_up


def test_the_limit_holds_and_the_last_line_needs_no_newline(pipe):
    source = StdinSource(ReadOptions(format="csv"), once=True)
    pipe.write(b'text,label\na,1\n"b\nc",0\nd,1')
    pipe.close()
    batches = []
    while not source.exhausted():
        batches.append(texts(source.poll(1)))
    assert [batch for batch in batches if batch] == [["a"], ["b\nc"], ["d"]]


def test_gzip_that_is_cut_short_is_reported(pipe):
    source = StdinSource(ReadOptions(format="lines"), once=True)
    pipe.write(gzip.compress(b"a\nb\n")[:-4])
    pipe.close()
    batch = source.poll(10)
    assert (texts(batch), [r.reason for r in batch.rejected]) == (["a", "b"], ["damaged_file"])
    assert source.exhausted()


def test_parquet_is_refused(pipe):
    with pytest.raises(InputError, match="`format`"):
        StdinSource(ReadOptions(format="parquet"), once=True)
