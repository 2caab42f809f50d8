"""Hand back the lanes' credentials, so that `revoke` can end them at Google while Vault is down."""

import json

from sendless.host.root.apply import secrets, system


def main(paths: dict[str, str]) -> int:
    system.prepare()
    print(json.dumps({lane: found for lane, path in paths.items() if (found := secrets.stored(path))}))
    return 0
