from datetime import datetime

import pytest

from sendless.credentials.vault.store import Conflict
from sendless.errors import BadInput

both_kv_versions = pytest.mark.parametrize("kv_version", [1, 2])


def put(store, *values):
    for value in values:
        written = store.replace(store.current("a/b"), {"value": value})
    return written


@both_kv_versions
@pytest.mark.parametrize("earlier", [[], ["zero"]])
def test_the_slower_of_two_writers_is_refused(store, earlier):
    for value in earlier:
        put(store, value)
    expected = store.current("a/b")
    store.replace(expected, {"value": "first"})
    with pytest.raises(Conflict, match="Someone else"):
        store.replace(expected, {"value": "second"})
    assert store.current("a/b").data == {"value": "first"}


def test_a_version_has_its_number_and_the_time_that_vault_recorded(vault, mount, store):
    assert store.current("a/b").number == 0
    written = put(store, "one", "two")
    assert written == store.current("a/b")
    assert written.number == 2
    recorded = vault.client.secrets.kv.v2.read_secret_metadata("a/b", mount)["data"]["versions"]["2"]
    assert written.written == datetime.fromisoformat(recorded["created_time"])


def test_the_same_data_makes_no_new_version(store):
    assert put(store, "one", "one").number == 1


def test_the_same_data_is_still_a_conflict_after_another_write(store):
    expected = put(store, "one")
    put(store, "two")
    with pytest.raises(Conflict):
        store.replace(expected, expected.data)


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


@both_kv_versions
def test_destroy_leaves_no_version_and_can_be_repeated(store):
    put(store, "one", "two")
    store.destroy("a/b")
    store.destroy("a/b")
    assert store.history("a/b") == []
    assert store.current("a/b").data is None
