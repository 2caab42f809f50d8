"""WebAuthn's two ceremonies, through fido2. Each demands that the device verify its user.

A challenge carries its own expiry, and a MAC of that and of its purpose. So asking for one stores nothing,
and an answer is good for that purpose alone. Only challenges that have been answered are remembered.
"""

import hashlib
import hmac
import json
import secrets
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

from fido2.server import Fido2Server, reject_cross_origin
from fido2.webauthn import (
    AttestedCredentialData,
    AuthenticationResponse,
    PublicKeyCredentialRpEntity,
    PublicKeyCredentialUserEntity,
    RegistrationResponse,
    ResidentKeyRequirement,
    UserVerificationRequirement,
)

from sendless.host.page.store import Passkey, Store, passkey_id

CHALLENGE_SECONDS = 120
_EXPIRY_BYTES, _NONCE_BYTES = 8, 16


class Rejected(Exception):
    """It gives no reason, since whoever caused it may be a stranger."""


class Ceremonies:
    def __init__(self, url: str, store: Store) -> None:
        self._server = Fido2Server(
            PublicKeyCredentialRpEntity(name="sendless", id=urlsplit(url).hostname),
            verify_origin=lambda origin: origin == url,
            verify_top_origin=reject_cross_origin,
            timeout=CHALLENGE_SECONDS * 1000,
        )
        self._store, self._key, self._lock = store, secrets.token_bytes(32), threading.Lock()
        self._answered: set[bytes] = set()

    def enrolment_options(self, token: str) -> Mapping[str, Any]:
        return self._begin_enrolment(token, self._new_challenge(f"enrol {token}"))[0]

    def enrol(self, token: str, name: str, answer: str) -> Passkey:
        with _rejecting():
            response = RegistrationResponse.from_dict(json.loads(answer))
            challenge = self._require_open(response.response.client_data.challenge, f"enrol {token}")
            _, state = self._begin_enrolment(token, challenge)
            data = self._server.register_complete(state, response)
        assert data.credential_data
        new_id = passkey_id(data.credential_data.credential_id)
        if passkey := self._store.enrol(token, new_id, name, bytes(data.credential_data), data.counter):
            return passkey
        raise Rejected

    def assertion_options(self, purpose: str, owner: str | None = None) -> Mapping[str, Any]:
        """Without `owner`, the device offers whichever passkey it has for the page."""
        return self._begin_assertion(self._new_challenge(purpose), owner)[0]

    def verify(self, purpose: str, answer: str, owner: str | None = None) -> Passkey:
        with _rejecting():
            response = AuthenticationResponse.from_dict(json.loads(answer))
            challenge = self._require_open(response.response.client_data.challenge, purpose)
            passkey = self._store.passkey(passkey_id(response.raw_id))
            if passkey is None or owner not in (None, passkey.owner):
                raise Rejected
            _, state = self._begin_assertion(challenge, None)
            self._server.authenticate_complete(state, [AttestedCredentialData(passkey.credential)], response)
        with self._lock:
            self._answered = {each for each in self._answered if not self._has_expired(each)}
            if challenge in self._answered or self._has_expired(challenge):
                raise Rejected
            self._answered.add(challenge)
        if not self._store.record_use(passkey, response.response.authenticator_data.counter):
            raise Rejected
        return passkey

    def _begin_enrolment(self, token: str, challenge: bytes) -> tuple[Mapping[str, Any], object]:
        if (owner := self._store.invited(token)) is None:
            raise Rejected
        user_id = hashlib.sha256(owner.encode()).digest()
        return self._server.register_begin(
            PublicKeyCredentialUserEntity(name=owner, id=user_id, display_name=owner),
            credentials=self._credentials(owner),
            resident_key_requirement=ResidentKeyRequirement.REQUIRED,
            user_verification=UserVerificationRequirement.REQUIRED,
            challenge=challenge,
        )

    def _begin_assertion(self, challenge: bytes, owner: str | None) -> tuple[Mapping[str, Any], object]:
        return self._server.authenticate_begin(
            self._credentials(owner) if owner else None,
            user_verification=UserVerificationRequirement.REQUIRED,
            challenge=challenge,
        )

    def _credentials(self, owner: str) -> list[AttestedCredentialData]:
        return [AttestedCredentialData(passkey.credential) for passkey in self._store.passkeys(owner)]

    def _new_challenge(self, purpose: str) -> bytes:
        expires = int(self._store.clock()) + CHALLENGE_SECONDS
        return self._signed(expires.to_bytes(_EXPIRY_BYTES) + secrets.token_bytes(_NONCE_BYTES), purpose)

    def _signed(self, start: bytes, purpose: str) -> bytes:
        return start + hmac.digest(self._key, start + purpose.encode(), "sha256")

    def _require_open(self, challenge: bytes, purpose: str) -> bytes:
        expected = self._signed(challenge[: _EXPIRY_BYTES + _NONCE_BYTES], purpose)
        if not hmac.compare_digest(challenge, expected) or self._has_expired(challenge):
            raise Rejected
        return bytes(challenge)

    def _has_expired(self, challenge: bytes) -> bool:
        return int.from_bytes(challenge[:_EXPIRY_BYTES]) <= self._store.clock()


@contextmanager
def _rejecting() -> Iterator[None]:
    """The parsers of JSON, CBOR and COSE raise anything on a malformed answer."""
    try:
        yield
    except Exception:
        raise Rejected from None
