"""From arguments to an exit code, in gog's order: parse, profile, allow list, guard, dry run, handler."""

import json
import os
import sys
from importlib import import_module

from sendless.lab.gog.program import commands
from sendless.lab.gog.program.common import ERROR, USAGE, Args, Build, Failure, Json
from sendless.lab.gog.program.describe import EXIT_CODES


def main(build: Build) -> int:
    os.umask(0o077)
    try:
        result = _run(build, sys.argv[1:])
    except (Failure, OSError) as error:
        print(error, file=sys.stderr)
        code = error.code if isinstance(error, Failure) else ERROR
        if build.since(0, 43) and "--json" in sys.argv:
            name = next(name for name, each in EXIT_CODES.items() if each == code)
            print(json.dumps({"error": {"class": name, "code": code, "message": str(error)}}))
        return code
    text = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)
    sys.stdout.buffer.write(text.encode(errors="replace") + b"\n")
    return 0


def _run(build: Build, argv: list[str]) -> Json | str:
    # gog looks for help before it parses, so this also catches what was meant as a flag's value.
    end = argv.index("--") if "--" in argv else len(argv)
    if help_at := [index for index, word in enumerate(argv[:end]) if word in ("-h", "--help")]:
        path = _parse(build, argv[: help_at[0]], lenient=True).command
        refusal = build.refusal(path) if path in commands.COMMANDS else None
        return refusal or f"Usage: gog {path.replace('.', ' ')} [flags]\nThis is a stand-in for gog."

    args = _parse(build, argv)
    if args.enabled("version"):
        return build.version_line
    _validate(args)
    command = commands.COMMANDS[args.command]
    if refusal := build.refusal(args.command):
        raise Failure(USAGE, refusal)
    if not args.is_enabled:
        hint = "set --enable-commands or --enable-commands-exact to allow it"
        raise Failure(USAGE, f'command "{args.command.replace(".", " ")}" is not enabled ({hint})')
    if args.command in commands.SENDERS and args.enabled("gmail-no-send"):
        raise Failure(USAGE, "Gmail sending is blocked by --gmail-no-send")
    if command.writes and args.enabled("dry-run"):
        operation = "gmail.send" if args.command == "send" else args.command
        return {"dry_run": True, "op": operation, "request": {}}
    if not command.handler:
        raise Failure(ERROR, f"the stand-in for gog does not carry out {args.command.replace('.', ' ')}")
    module, function = command.handler.split(".")
    result: Json | str = getattr(import_module(f"{__package__}.{module}"), function)(args)
    return result


def _parse(build: Build, argv: list[str], *, lenient: bool = False) -> Args:
    path, words, options_end = "", iter(argv), False
    flags: dict[str, list[str]] = {}
    positionals: list[str] = []
    for word in words:
        if word == "--" and not options_end:
            options_end = True
        elif word.startswith("-") and word != "-" and not options_end:
            name, equals, value = commands.SHORT_FLAGS.get(word, word).removeprefix("--").partition("=")
            known = f"{commands.GLOBAL_FLAGS} {commands.COMMANDS.get(path, commands.Command()).flags}".split()
            if f"{name}=" in known:
                value = value if equals else next(words, "--")
                if not (equals or lenient) and value.startswith("-") and value != "-":
                    raise Failure(USAGE, f'--{name}: expected string value but got "{value}"')
            elif name not in known or (build.legacy and name in commands.NEW_FLAGS):
                raise Failure(USAGE, f"unknown flag {word.partition('=')[0] if word[1] == '-' else word[:2]}")
            flags.setdefault(name, []).append(value if equals or f"{name}=" in known else "true")
        elif path in commands.COMMANDS:
            positionals.append(word)
        else:
            path = f"{path}.{word}".lstrip(".")
            path = commands.ALIASES.get(path, path)
            if not word or "." in word or not commands.leaves_under(path):
                raise Failure(USAGE, f"unexpected argument {word}")
    return Args(build, path, flags, positionals)


def _validate(args: Args) -> None:
    if args.command not in commands.COMMANDS:
        raise Failure(USAGE, "expected one of the subcommands")
    # The notes leave open which commands still accept a blank value, so here none does.
    values = [*args.positionals, *(value for each in args.flags.values() for value in each)]
    if args.build.since(0, 50, 1) and not all(value.strip() for value in values):
        raise Failure(USAGE, "a value must not be blank")
    names = commands.COMMANDS[args.command].arguments.split()
    if missing := [name for name in names[len(args.positionals) :] if not name.endswith("?")]:
        placeholders = " ".join(f"<{name}>" for name in missing).replace("...>", "> ...")
        raise Failure(USAGE, f'expected "{placeholders}"')
    if len(args.positionals) > len(names) and "..." not in "".join(names):
        raise Failure(USAGE, f"unexpected argument {args.positionals[len(names)]}")
    if args.build.legacy and args.command == "gmail.forward" and "to" not in args.flags:
        raise Failure(USAGE, "missing flags: --to=STRING\nRun with --help to see usage")
