"""A change to a profile makes every user build gog again, so the released profiles are pinned here."""

from hashlib import sha256

import pytest

from sendless.artifacts.gog.profiles import profile_digest, profile_text
from sendless.host.common.operations import BUILD_KINDS

DIGESTS = {
    "mail": "c2c44fb3630f262ba66c80d2715ed6c7b4911bcd81d9058fc80f11d16ac742bf",
    "enrol": "a02539a7f996bbe036709d7e0c756747bf67ce44fa729b09303e021937c2cc23",
    "read": "5da53cb1a2ad5fdc199f2f8577dadd40e9e656e5cb7c708e35fdab27bc6aa249",
    "draft": "addc3a765c6e301104e8d2286317b4217fdbd0344ba4410749ed43581819a9f4",
    "organize": "d45b120716ce182c6acc6f81550db244e94dfb5843a7e6fe6442d6aab2fbf67f",
    "send": "cb2da993fe193fffb5d4e9f5bef8c88ea81e158cef35b3b52697c9ee2c1e8f82",
}
TEXT_SHA256 = {
    "mail": "95c4aa9ce3b791992267bf4eb7b3f6d01accca97e98080f7a30267aa0e280164",
    "enrol": "102da3e18f3bc1183b84db9dcb6d2746da6459d544bd95bbd65cc1f6aa009407",
    "read": "aef47092699ecec6151849c0cb69f5cea154a76cd2e485cde08615e66bd74d43",
    "draft": "332324ae91d5742bec25dae260ca5dc410964a019eadbe73cafdc06d5bffa34b",
    "organize": "8fa2fc929077824bf05c043af3d318283ea72c7b4522516fcb55cf81b2e709ae",
    "send": "a5f24557bc4ea59da224df31dba8817f61f1de36dea949e8f446d402e01e7ba1",
}


@pytest.mark.parametrize("kind", BUILD_KINDS)
def test_a_profile_keeps_its_released_digest_and_text(kind):
    assert profile_digest(kind) == DIGESTS[kind]
    assert sha256(profile_text(kind).encode()).hexdigest() == TEXT_SHA256[kind]
