"""Users' fixed files as the reference and as archive domains."""

import hashlib
import logging
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from adapters.embedding import embedding_fingerprint
from adapters.reading.files import read_file
from adapters.reading.options import ReadOptions
from adapters.reading.rejections import Rejection
from monitor.archive import MAX_CLASSES, MIN_DOMAIN_DOCUMENTS, REFERENCE, check_domains
from monitor.drift.reference import MIN_DOCUMENTS
from monitor.errors import InputError
from monitor.records import Record

log = logging.getLogger(__name__)

_ENCODER = msgspec.json.Encoder()
_DECODER = msgspec.json.Decoder(Record)


def accepted(path: Path, options: ReadOptions, *, warn: bool = True) -> Iterator[Record]:
    """A file's good records, with one warning at the end for the bad ones."""
    first, count = None, 0
    for item in read_file(path, options):
        if isinstance(item, Rejection):
            first, count = first or item, count + 1
        else:
            yield item
    if first and warn:
        log.warning("skipped %d bad record(s); the first is %s: %s", count, first.position, first.detail)


def domain_name(path: Path) -> str:
    return path.name.lstrip(".").partition(".")[0]


def named_domains(paths: Iterable[Path]) -> dict[str, Path]:
    domains: dict[str, Path] = {}
    for path in paths:
        if (name := domain_name(path)) in domains:
            raise InputError(f"{domains[name]} and {path} would both be the domain `{name}`; rename one")
        domains[name] = path
    return domains


def labelled(records: Iterable[Record]) -> list[Record]:
    return [record for record in records if record.label is not None]


@dataclass
class Survey:
    """What one pass over a file shows, in bounded memory."""

    path: Path
    documents: int = 0
    labelled: int = 0
    predicted: int = 0  # of the labelled
    classes: set[str] = field(default_factory=set)
    ever_right: bool = False  # whether any prediction equals its label
    distinct: set[int] = field(default_factory=set)  # hashes of texts, until there are enough
    fingerprint: str = ""  # of the records, so that saving the file another way changes nothing

    @classmethod
    def of(cls, path: Path, records: Iterable[Record]) -> "Survey":
        survey, digest = cls(path), hashlib.sha256()
        for record in records:
            survey.documents += 1
            digest.update(_ENCODER.encode(msgspec.structs.replace(record, id=None, time=None)))
            if len(survey.distinct) < MIN_DOCUMENTS:
                survey.distinct.add(hash(record.text))
            if record.label is not None:
                survey.labelled += 1
                survey.predicted += record.prediction is not None
                survey.ever_right |= record.prediction == record.label
                if len(survey.classes) <= MAX_CLASSES:
                    survey.classes.add(record.label)
        survey.fingerprint = digest.hexdigest()
        return survey


def check_reference(reference: Survey) -> str | None:
    """Refuse a reference too small for drift. If it cannot anchor an accuracy estimate, say why."""
    if len(reference.distinct) < MIN_DOCUMENTS:
        raise InputError(
            f"the reference {reference.path} is too small: it has {len(reference.distinct)} distinct "
            f"documents, and needs at least {MIN_DOCUMENTS} (1,000 or more is better)"
        )
    if reference.labelled < MIN_DOCUMENTS:
        has = f"{reference.labelled}, under the {MIN_DOCUMENTS} required" if reference.labelled else "none"
        return f"Accuracy and decisions need labels, and the reference has {has} (`fields.label` names them)."
    if 0 < reference.predicted < MIN_DOCUMENTS:
        return (
            f"Watching your own model needs {MIN_DOCUMENTS} reference records with both a label and a "
            f"prediction, and there are {reference.predicted}."
        )
    if reference.predicted and not reference.ever_right:
        raise InputError(
            f"no prediction in {reference.path} equals its label; spell the classes the same way in both "
            f"(its labels include {sorted(reference.classes)[:3]})"
        )
    if not 2 <= len(reference.classes) <= MAX_CLASSES:
        has = "one" if len(reference.classes) == 1 else "more"
        return (
            f"Accuracy and decisions need labels of 2 to {MAX_CLASSES} classes, and the reference has {has}."
        )
    return None


def check_sources(sources: Mapping[str, Survey]) -> None:
    """Refuse labelled domains that cannot be trained on together."""
    for name, survey in sources.items():
        if survey.labelled < MIN_DOMAIN_DOCUMENTS:
            raise InputError(
                f"{survey.path} has {survey.labelled} labelled records, and the domain `{name}` needs "
                f"{MIN_DOMAIN_DOCUMENTS}; if the labels have another name, set `fields.label`"
            )
    check_domains({name: survey.classes for name, survey in sources.items()})
    spellings: dict[str, str] = {}
    for name in sorted(set().union(*(survey.classes for survey in sources.values()))):
        twin = spellings.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip("."), name)
        if twin != name:
            log.warning(
                "the labels %r and %r count as two classes; if they are one, spell them alike", twin, name
            )


@dataclass(frozen=True)
class Seeds:
    """The configured reference and archive, checked."""

    reference: Survey
    domains: dict[str, Survey]  # with the reference first; empty when accuracy cannot be estimated
    limitation: str | None

    @classmethod
    def check(cls, reference: Survey, archive: Mapping[str, Survey]) -> "Seeds":
        if limitation := check_reference(reference):
            return cls(reference, {}, limitation)
        domains = {REFERENCE: reference, **dict(sorted(archive.items()))}
        check_sources(domains)
        return cls(reference, domains, None)

    @classmethod
    def read(cls, reference: Path, archive: Mapping[str, Path], options: ReadOptions) -> "Seeds":
        def survey(path: Path) -> Survey:
            return Survey.of(path, accepted(path, options))

        return cls.check(survey(reference), {name: survey(path) for name, path in archive.items()})

    def fingerprint(self, embedding: str) -> str:
        """Changes whenever the reference must be fitted anew."""
        return hashlib.sha256(
            (self.reference.fingerprint + embedding_fingerprint(embedding)).encode()
        ).hexdigest()


def write_records(path: Path, records: Iterable[Record]) -> None:
    with path.open("wb") as file:
        file.writelines(_ENCODER.encode(record) + b"\n" for record in records)


def read_records(path: Path) -> list[Record]:
    """Records that `write_records` wrote, which need no checking."""
    return _DECODER.decode_lines(path.read_bytes())
