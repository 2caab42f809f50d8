"""The `version` and `schema` commands."""

from sendless.lab.gog.program import commands
from sendless.lab.gog.program.common import USAGE, Args, Failure, Json

EXIT_CODES = {
    "ok": 0,
    "error": 1,
    "usage": 2,
    "empty_results": 3,
    "auth_required": 4,
    "not_found": 5,
    "permission_denied": 6,
    "rate_limited": 7,
    "retryable": 8,
    "config": 10,
    "orphaned": 11,
    "cancelled": 130,
}


def version(args: Args) -> Json | str:
    details = {"version": args.build.version, "commit": "stand-in", "date": ""}
    return details if args.enabled("json") else args.build.version_line


def schema(args: Args) -> Json:
    path, profile = ".".join(args.positionals), args.build.profile
    if not commands.leaves_under(path):
        raise Failure(USAGE, f"unknown command {path}")
    if not (root := _node(args, path)):
        raise Failure(USAGE, args.build.refusal(path) or "")
    switches = ("dry-run", "no-input", "wrap-untrusted", "gmail-no-send", "readonly")
    safety: Json = {name.replace("-", "_"): args.enabled(name) for name in switches}
    safety["baked_profile"] = {"enabled": True, "name": profile} if profile else {"enabled": False}
    safety["command_rules"] = {
        "enabled_prefixes": args.rules("enable-commands"),
        "enabled_exact": args.rules("enable-commands-exact"),
        "disabled": [],
    }
    automation = {"output_formats": ["json", "plain"], "exit_codes": EXIT_CODES, "safety": safety}
    return {"schema_version": 1, "build": args.build.version_line, "automation": automation, "command": root}


def _node(args: Args, path: str) -> Json | None:
    """The tree under `path`, pruned to what the profile allows."""
    words = ["gog", *filter(None, path.split("."))]
    node: Json = {"type": "command" if path else "application", "name": words[-1], "path": " ".join(words)}
    if path in commands.HIDDEN:
        if not args.enabled("include-hidden"):
            return None
        node["hidden"] = True
    if path in commands.COMMANDS:
        return None if args.build.refusal(path) else node
    children = sorted({".".join(leaf.split(".")[: len(words)]) for leaf in commands.leaves_under(path)})
    node["subcommands"] = [child for name in children if (child := _node(args, name))]
    return node if node["subcommands"] else None
