from hypothesis import given
from hypothesis import strategies as st

from adapters.demo.reviews import reviews
from monitor.records import Record
from monitor.service import Service
from monitor.window import BLOCK_CHARACTERS, OpenWindow, Pace

SHORT, LONG = Record("a"), Record("a" * (BLOCK_CHARACTERS // 3))


def blocks(records, batch):
    window, cut = OpenWindow(size=10**6), []
    for start in range(0, len(records), batch):
        window.add(records[start : start + batch], now=0)
        while block := window.take_block(closing=False):
            cut.append(len(block))
    return cut, len(window.waiting)


@given(st.lists(st.sampled_from([[SHORT] * 300, [LONG]]), max_size=15), st.integers(20, 1200))
def test_blocks_do_not_depend_on_batch_size(runs, batch):
    records = [record for run in runs for record in run]
    cut, waiting = blocks(records, batch)
    assert (cut, waiting) == blocks(records, len(records) + 1)
    assert sum(cut) + waiting == len(records)


def test_an_old_window_closes_only_with_enough_for_a_verdict():
    window = OpenWindow(size=250)
    window.add([SHORT] * 8, now=100)
    assert not window.is_due(now=10_000, max_age=600)
    window.add([SHORT] * 12, now=200)
    assert not window.is_due(now=699, max_age=600)
    assert window.is_due(now=700, max_age=600)
    assert not window.is_due(now=10_000, max_age=None)


def sizes(phases):
    """The windows that close in each phase of (seconds, documents a second)."""
    pace, window, now, closed = Pace(100, now=0), OpenWindow(100), 0.0, []
    for seconds, rate in phases:
        closed.append([])
        for _ in range(seconds * rate // 50):
            now += 50 / rate
            window.add([SHORT] * 50, now)
            pace.arrived(window, 50, now)
            if window.is_due(now, None):
                closed[-1].append(window.documents)
                window = OpenWindow(100)
    return closed


def test_windows_grow_only_while_a_stream_is_lastingly_busy():
    burst, _, busy, calm = sizes([(59, 1000), (5, 1000), (60, 1000), (120, 10)])
    assert set(burst) == {100}
    assert set(busy) == {1600}
    assert set(calm[1:]) == {100}


def test_summaries_of_parts_add_up(novels_reference):
    records = reviews("films", 90, seed=1)
    for number, record in enumerate(records):
        record.time = 1000.0 + number
    score = Service(novels_reference).score
    whole, parts = score(records)[0], score(records[:40])[0] + score(records[40:])[0]
    assert parts.time_span == whole.time_span == [1000, 1089]
    assert (parts.text.word_counts == whole.text.word_counts).all()
    assert abs(parts.text.surprise - whole.text.surprise) < 1e-6
    assert abs(parts.text.moments.outer - whole.text.moments.outer).max() < 1e-4
