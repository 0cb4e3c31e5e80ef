"""One look at the disk: where each followed file's content is now, and which files are new.

A name or an inode only suggests where to look. Checksums of what was read decide.
"""

import logging
import time
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import TypeVar

from adapters.reading.lines import EDGE_BYTES
from adapters.reading.names import UNKNOWN_FORMAT, printable
from adapters.sources.files.copies import mark_copies, review_copies
from adapters.sources.files.listing import (
    File,
    before_rotation,
    distinct,
    folder_of,
    look_at,
    matching_paths,
    name_of,
    original_names,
    paths_in,
)
from adapters.sources.files.position import Position, checksum
from adapters.sources.files.tail import head_of
from adapters.sources.files.tracks import Track, Tracks

log = logging.getLogger(__name__)

REMEMBER_SECONDS = 60.0  # a file that is being replaced can be absent or incomplete for a moment
REWRITE_SECONDS = 1.0

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")


class Scan:
    def __init__(self, patterns: list[str], tracks: Tracks, *, patient: bool) -> None:
        """A `patient` scan may leave a file in flux to a later one."""
        self.lost = 0
        self.unreadable: dict[str, str] = {}  # path: why
        self.ignored: dict[str, str] = {}
        self._tracks = tracks
        self._patient = patient
        self._names = matching_paths(patterns)
        self.matches = {path: file for path in self._names if (file := look_at(path))}
        self._claimed: set[tuple[int, int]] = set()
        self._listings: dict[str, list[str]] = {}
        self._others: dict[str, list[File]] = {}
        self._heads: dict[File, bytes] = {}

    def run(self) -> None:
        tracks = self._tracks
        watched = {t.position.path: t.position.since for t in tracks.all() if not t.position.rotated}
        moved = [track for track in tracks.all() if not self._in_place(track)]
        moved = [track for track in moved if not self._follow(track, self._same_inode(track))]
        moved.sort(key=lambda track: track.position.copy_of is not None)
        missing = [track for track in moved if not self._follow(track, self._same_content(track))]
        self._adopt(watched, missing)
        for track in missing:
            self._miss(track)
        review_copies(tracks)

    def _in_place(self, track: Track) -> bool:
        position, before = track.position, track.file
        track.file, track.draining = None, False
        file = self.matches.get(position.path) or (look_at(position.path) if position.rotated else None)
        if file is None or file.inode != position.inode or position.gone is not None:
            return False
        if file.stamp != position.done:
            try:
                if not self._tracks.attach(track, file):
                    return False
            except OSError as error:
                self._set_aside(file, error)
                return True  # nothing is concluded from a failure to look
            if before and file.size > before.size and position.copy_of is None:
                self._tracks.update(track, unread=True)
            if file != before:
                track.seen = time.monotonic()
        track.file = file
        self._claim(file)
        return True

    def _same_inode(self, track: Track) -> Iterator[File]:
        position = track.position
        for file in self._by_inode.get(position.inode, []) + self._beside(position.path, position.inode):
            # An empty file has no content to show that its inode was not simply used again.
            if position.head[0] or name_of(position.path) in original_names(file.path):
                yield file

    def _same_content(self, track: Track) -> Iterator[File]:
        position = track.position
        for copy in self._copies.get(track.serial, []):
            if copy.file and self._tracks.holds(copy.file, position):
                self._claimed.discard((copy.file.device, copy.file.inode))
                self._tracks.forget(copy)
                yield copy.file
        if not position.head[0]:
            return
        if position.path in self.matches:
            yield self.matches[position.path]
        names = {name_of(position.path), name_of(before_rotation(position.path))}
        rotations = [file for name in names for file in self._by_original.get(name, [])]
        rotations += [file for file in self._beside(position.path) if names & original_names(file.path)]
        yield from distinct(rotations)
        if position.distinctive:
            yield from self._by_head.get(position.head, [])

    def _follow(self, track: Track, candidates: Iterator[File]) -> bool:
        file = None
        try:
            for file in candidates:
                if self._is_free(file) and self._tracks.attach(track, file):
                    track.file, track.seen = file, time.monotonic()
                    self._claim(file)
                    rotated = file.path not in self.matches
                    path = printable(file.path)
                    self._tracks.update(track, path=path, inode=file.inode, rotated=rotated, gone=None)
                    return True
        except OSError as error:
            if file:
                self._set_aside(file, error)
            return True  # undecided: the next scan looks again
        return False

    def _miss(self, track: Track) -> None:
        tracks, position = self._tracks, track.position
        tail = tracks.open_tail(track)
        if tail and position.copy_of is None and tail.handle.intact():
            tail.handle.end = tail.handle.stat().st_size
            if tail.handle.end > tail.handle.offset or (
                tail.scanner.lines.unread and not tail.scanner.broken
            ):
                track.draining = True
                return
        tracks.close(track)
        if position.unread:
            self.lost += 1
            log.warning(
                "%s vanished or was truncated with records unread after line %d", position.path, position.line
            )
        now = time.time()
        gone = position.gone or now
        # With no match at all, the volume may just not be mounted yet.
        if position.distinctive and (now - gone < REMEMBER_SECONDS or not self.matches):
            tracks.update(track, gone=gone, unread=False)
        else:
            tracks.forget(track)

    def _adopt(self, watched: dict[str, int], missing: list[Track]) -> None:
        tracks = self._tracks
        files = [file for file in self.matches.values() if self._is_free(file)]
        # Rotations that came and went between two scans, whose names no pattern matches.
        for folder in {folder_of(path) for path in watched}:
            for path in self._unmatched_paths(folder):
                since = watched.get(before_rotation(path))
                if since is not None and (file := look_at(path)) and file.modified > since:
                    files += [file] * self._is_free(file)
        if not files:
            return
        generations: dict[str, int] = {}
        for track in tracks.all():
            name = track.position.name
            generations[name] = max(generations.get(name, 0), track.position.generation)
        awaited = [track.position for track in missing if track.position.distinctive and self._patient]
        new = []
        for file in distinct(files):
            path, name = printable(file.path), printable(self._names.get(file.path) or name_of(file.path))
            if tracks.format_of(name) is None:
                parquet = name.lower().endswith(".parquet")
                self.ignored[path] = "Parquet cannot be tailed" if parquet else UNKNOWN_FORMAT
                continue
            head = self._head(file)
            if not self._is_free(file) or self._may_become(file, head, awaited):
                continue
            generations[name] = generations.get(name, 0) + 1
            position = Position(
                path,
                file.inode,
                name,
                since=watched.get(path) or max(file.modified, self._newest_rotations.get(file.path, 0)),
                generation=generations[name],
                head=checksum(head),
                unread=bool(head),
                rotated=file.path not in self.matches,
            )
            new.append(tracks.add(position, file))
        if new:
            mark_copies(tracks, new)

    def _may_become(self, file: File, head: bytes, awaited: list[Position]) -> bool:
        """Whether a missing file may be halfway through being written again here."""
        return 0 <= file.age_seconds < REWRITE_SECONDS and any(
            position.starts(head) or (position.path == file.path and len(head) < EDGE_BYTES)
            for position in awaited
        )

    def _claim(self, file: File) -> None:
        self._claimed.add((file.device, file.inode))

    def _is_free(self, file: File) -> bool:
        return (file.device, file.inode) not in self._claimed

    def _set_aside(self, file: File, error: OSError) -> None:
        self._claim(file)
        if not isinstance(error, FileNotFoundError):
            self.unreadable[printable(file.path)] = error.strerror or "unknown error"

    def _head(self, file: File) -> bytes:
        if file not in self._heads:
            try:
                self._heads[file] = head_of(file, self._tracks.options.encoding)
            except OSError as error:
                self._set_aside(file, error)
                return b""
        return self._heads[file]

    def _unmatched_paths(self, folder: str) -> list[str]:
        if folder not in self._listings:
            self._listings[folder] = [path for path in paths_in(folder) if path not in self._names]
        return self._listings[folder]

    def _beside(self, path: str, inode: int | None = None) -> list[File]:
        """Files of the same folder that no pattern matches."""
        folder = folder_of(path)
        if folder not in self._others:
            self._others[folder] = [
                file for other in self._unmatched_paths(folder) if (file := look_at(other))
            ]
        return [file for file in self._others[folder] if file.path != path and inode in (None, file.inode)]

    # Indexes, built only by a scan that finds something moved or new, so that no scan is quadratic.

    @cached_property
    def _free_matches(self) -> list[File]:
        return [file for file in self.matches.values() if self._is_free(file)]

    @cached_property
    def _by_inode(self) -> dict[int, list[File]]:
        return _grouped((file.inode, file) for file in self._free_matches)

    @cached_property
    def _by_original(self) -> dict[str, list[File]]:
        return _grouped((name, file) for file in self._free_matches for name in original_names(file.path))

    @cached_property
    def _by_head(self) -> dict[tuple[int, int], list[File]]:
        return _grouped((checksum(self._head(file)), file) for file in distinct(self._free_matches))

    @cached_property
    def _copies(self) -> dict[int | None, list[Track]]:
        return _grouped((track.position.copy_of, track) for track in self._tracks.all())

    @cached_property
    def _newest_rotations(self) -> dict[str, int]:
        folders = {folder_of(file.path) for file in self._free_matches}
        paths = (path for folder in folders for path in self._unmatched_paths(folder))
        rotations = (look_at(path) for path in paths if before_rotation(path) in self.matches)
        times = _grouped((before_rotation(file.path), file.modified) for file in rotations if file)
        return {path: max(modified) for path, modified in times.items()}


def _grouped(pairs: Iterator[tuple[_Key, _Value]]) -> dict[_Key, list[_Value]]:
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return groups
