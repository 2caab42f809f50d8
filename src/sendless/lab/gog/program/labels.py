"""The commands that list, create and apply labels."""

from sendless.lab.gog.program.api import Gmail
from sendless.lab.gog.program.common import USAGE, Args, Failure, Json


def list_labels(args: Args) -> Json:
    return Gmail(args).get("labels")


def create(args: Args) -> Json:
    def normalize(name: str) -> str:
        return name.lower().replace("/", "-")

    if not (name := args.positionals[0].strip()):
        raise Failure(USAGE, "label name is required")
    gmail = Gmail(args)
    if any(normalize(label["name"]) == normalize(name) for label in gmail.get("labels")["labels"]):
        raise Failure(USAGE, f"label already exists: {name}")
    label = {"name": name, "labelListVisibility": "labelShow", "messageListVisibility": "show"}
    return {"label": gmail.request("POST", ("labels",), label)}


def modify(args: Args) -> Json:
    values = (args.flag("add"), args.flag("remove"))
    changes = [[word.strip() for word in value.split(",") if word.strip()] for value in values]
    if not any(changes):
        raise Failure(USAGE, "must specify --add and/or --remove")
    gmail = Gmail(args)
    labels = gmail.get("labels")["labels"]
    ids = {label["name"].lower(): label["id"] for label in labels}
    exact = {label["id"] for label in labels}
    added, removed = (
        [word if word in exact else ids.get(word.lower(), word) for word in words] or None
        for words in changes
    )
    path = ("threads" if ".thread." in args.command else "messages", args.positionals[0], "modify")
    gmail.request("POST", path, {"addLabelIds": added, "removeLabelIds": removed})
    return {"modified": args.positionals[0], "addedLabels": added, "removedLabels": removed}
