"""The `auth` commands: import, export and list credentials."""

import json
import os
import sys
import time

from sendless.lab.gog.program.common import (
    ERROR,
    USAGE,
    Args,
    Failure,
    Json,
    credentials_path,
    read_file,
    write_file,
)
from sendless.lab.gog.program.keyring import Keyring


def set_credentials(args: Args) -> Json:
    document = _read_json(args, ERROR, "decode credentials json")
    client = document.get("installed") or document.get("web") or {}
    if not (client.get("client_id") and client.get("client_secret")):
        raise Failure(ERROR, "invalid credentials.json (expected installed/web client_id and client_secret)")
    Keyring(args).set(f"client/{args.client}/client-secret", client["client_secret"])
    path = credentials_path(args, args.client)
    write_file(path, json.dumps({"client_id": client["client_id"]}).encode())
    return {"saved": True, "path": path, "client": args.client, "client_secret_in_keyring": True}


def import_token(args: Args) -> Json:
    token = _read_json(args, USAGE, "invalid token JSON")
    for field in ("email", "refresh_token"):
        if not token.get(field):
            raise Failure(USAGE, f"missing {field} in token file")
    client = args.flag_or_env("client") or token.get("client") or "default"
    token.setdefault("created_at", time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()))
    Keyring(args).set(f"token:{client}:{token['email'].lower()}", token)
    print("Imported refresh token into keyring", file=sys.stderr)
    return {"imported": True, "email": token["email"], "client": client}


def export_token(args: Args) -> Json:
    email, path = args.positionals[0], args.flag("out")
    if not path:
        raise Failure(USAGE, "empty outPath")
    if not (token := Keyring(args).get(f"token:{args.client}:{email.lower()}")):
        raise Failure(ERROR, "read token: the item could not be found in the keyring")
    if os.path.exists(path) and not args.enabled("overwrite"):
        raise Failure(ERROR, f"open {path}: file exists")
    write_file(path, json.dumps(token | {"client": args.client}).encode())
    return {"exported": True, "email": email, "client": args.client, "path": path}


def list_accounts(args: Args) -> Json:
    """Exits 0 even if an entry is broken, as gog does."""
    keyring, entries = Keyring(args), []
    for name in keyring.names():
        if not name.startswith("token:"):
            continue
        _, client, email = name.split(":", 2)
        entry: Json = {"email": email, "client": client, "auth": "oauth"}
        try:
            token = keyring.get(name)
            entry |= {key: token[key] for key in ("scopes", "services", "created_at") if token.get(key)}
            if args.enabled("check"):
                from sendless.lab.gog.program.api import exchange, load_client

                entry["valid"] = False
                exchange(load_client(args, client), token["refresh_token"])
                entry["valid"] = True
        except Failure as failure:
            entry["error"] = str(failure)
        entries.append(entry)
    return {"accounts": entries}


def _read_json(args: Args, code: int, problem: str) -> Json:
    try:
        return dict(json.loads(read_file(args.positionals[0])))
    except (TypeError, ValueError) as error:
        raise Failure(code, f"{problem}: {error}") from None
