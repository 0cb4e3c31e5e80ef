import pytest

from adapters.demo.reviews import reviews
from monitor.drift.reference import Reference


@pytest.fixture(scope="session")
def novels_reference(table):
    return Reference.fit([record.text for record in reviews("novels", 600, seed=0)], table)


@pytest.fixture(scope="session")
def kitchen(fdu):
    return list(dict.fromkeys(record.text for record in fdu("kitchen_housewares")))


@pytest.fixture(scope="session")
def kitchen_reference(kitchen, table):
    return Reference.fit(kitchen[:1200], table)
