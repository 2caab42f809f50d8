from datetime import UTC, datetime, timedelta

import pytest

from sendless.credentials.vault.store import Conflict
from sendless.errors import BadInput

pytestmark = pytest.mark.slow
either_version = pytest.mark.parametrize("kv_version", [1, 2])


def put(store, *values):
    for value in values:
        written = store.replace(store.current("a/b"), {"value": value})
    return written


@either_version
@pytest.mark.parametrize("earlier", [[], ["zero"]])
def test_the_slower_of_two_writers_is_refused(store, earlier):
    for value in earlier:
        put(store, value)
    seen = store.current("a/b")
    store.replace(seen, {"value": "first"})
    with pytest.raises(Conflict, match="Someone else"):
        store.replace(seen, {"value": "second"})
    assert store.current("a/b").data == {"value": "first"}


def test_a_version_has_a_number_and_an_age(store):
    assert store.current("a/b").number == 0
    written = put(store, "one", "two")
    assert written == store.current("a/b")
    assert written.number == 2
    assert abs(datetime.now(UTC) - written.written) < timedelta(hours=1)


def test_the_same_data_makes_no_new_version(store):
    assert put(store, "one", "one").number == 1


def test_the_same_data_is_still_a_conflict_after_another_write(store):
    seen = put(store, "one")
    put(store, "two")
    with pytest.raises(Conflict):
        store.replace(seen, seen.data)


def test_earlier_versions_can_be_read_until_they_are_deleted(vault, mount, store):
    put(store, "one", "two", "three")
    vault.client.secrets.kv.v2.delete_secret_versions("a/b", [2], mount)
    assert store.version("a/b", 1).data == {"value": "one"}
    assert [version.number for version in store.history("a/b")] == [1, 3]
    for number in (0, 2, 4):
        with pytest.raises(BadInput, match="Choose from: 1, 3"):
            store.version("a/b", number)


def test_a_deleted_newest_version_can_be_replaced(vault, mount, store):
    put(store, "one")
    vault.client.secrets.kv.v2.delete_latest_version_of_secret("a/b", mount)
    assert store.current("a/b").data is None
    assert put(store, "two").number == 2


@pytest.mark.parametrize("kv_version", [1])
def test_kv_v1_says_that_it_has_no_earlier_versions(store):
    assert put(store, "one", "two").number is None
    with pytest.raises(BadInput, match="enable-versioning"):
        store.version("a/b", 1)


@either_version
def test_destroy_leaves_no_version_and_can_be_repeated(store):
    put(store, "one", "two")
    store.destroy("a/b")
    store.destroy("a/b")
    assert store.history("a/b") == []
    assert store.current("a/b").data is None
