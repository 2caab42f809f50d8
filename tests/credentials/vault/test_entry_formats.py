"""Entries that an older or a newer release stored."""

import json
from pathlib import Path

import pytest

from tests.credentials.controller import CLIENT_PATH, PUT_CLIENT, PUT_SECRET, SECRET_PATH

SAMPLES = json.loads((Path(__file__).parents[2] / "samples/vault-entries-1.json").read_text())


def test_entries_that_the_first_release_stored_are_read(controller):
    for path, data in SAMPLES.items():
        controller.store.replace(controller.store.current(path), data)
    secret = controller.lane_secret()
    assert (secret.client_secret, secret.refresh_token, controller.model_key()) == (
        "sample-secret",
        "sample",
        "sample",
    )
    controller.succeeds(*PUT_CLIENT, "--yes")
    controller.succeeds("authorize", "team")
    controller.succeeds(*PUT_SECRET, input="CANARY")
    assert {path: sorted(controller.stored(path)) for path in SAMPLES} == {
        path: sorted(data) for path, data in SAMPLES.items()
    }


@pytest.mark.parametrize("path", SAMPLES)
def test_an_entry_of_a_newer_release_is_refused_and_not_overwritten(with_client, path):
    with_client.store.replace(with_client.store.current(path), SAMPLES[path] | {"format": 2})
    command = {CLIENT_PATH: PUT_CLIENT, SECRET_PATH: PUT_SECRET}.get(path, ("authorize", "team", "read"))
    assert "Upgrade sendless" in with_client.fails(2, *command, input="CANARY")
    assert with_client.stored(path)["format"] == 2
