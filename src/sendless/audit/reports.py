"""Render a result as terminal text, JUnit XML or an HTML page."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import SubElement

from rich.text import Text

from sendless.audit.control import FAMILIES
from sendless.audit.result import Result
from sendless.templates import render


class OutcomeStyle(NamedTuple):
    word: str
    symbol: str
    colour: str


OUTCOME_STYLES = {
    "fail": OutcomeStyle("failed", "✕", "bold red"),
    "error": OutcomeStyle("not checked", "?", "bold magenta"),
    "warn": OutcomeStyle("warning", "!", "yellow"),
    "waived": OutcomeStyle("waived", "W", "cyan"),
    "pass": OutcomeStyle("passed", "✓", "green"),
    "not_applicable": OutcomeStyle("not applicable", "·", "dim"),
}
VERDICT_COLOURS = {"pass": "bold green", "fail": "bold red", "incomplete": "bold magenta"}
JUNIT_TAGS = {"fail": "failure", "error": "error", "waived": "skipped", "not_applicable": "skipped"}
MAX_TERMINAL_LINES = 8  # of evidence, for one control


def headline(result: Result) -> str:
    hosts = result["hosts"]
    where = next(iter(hosts)) if len(hosts) == 1 else f"these {len(hosts)} hosts"
    failed = [x for host in hosts.values() for x in host["controls"] if x["outcome"] == "fail"]
    if critical := [control["id"] for control in failed if control["severity"] == "critical"]:
        verb = "leak mail" if all(id.startswith("EGR-") for id in critical) else "send"
        return f"An agent may be able to {verb} from {where if len(hosts) == 1 else f'one of {where}'}"
    if result["verdict"] == "pass":
        return f"No agent can send from {where}"
    return f"The audit of {where} {'has findings' if failed else 'is incomplete'}"


def terminal(result: Result) -> Iterator[Text]:
    for name, host in result["hosts"].items():
        machine = host["machine"]
        details = f"  {machine['system']}, {machine['arch']}, {host['time']}" if machine else ""
        yield Text.assemble((name, "bold"), details)
        if problem := host["problem"]:
            label = ("  ERROR  ", OUTCOME_STYLES["error"].colour)
            yield Text.assemble(label, f"No control was checked: {problem}")
        else:
            yield from (line for control in host["controls"] for line in _control_lines(control))
        for agent, network in _networks(host):
            colour = "" if network["state"] == "closed" else "yellow"
            yield Text(f"  The network of {agent} is {network['summary']}.", colour)
        yield Text()
    if earlier := result.get("since"):
        yield Text(f"Since {earlier['time']}: {'' if earlier['changes'] else 'no change'}".rstrip(), "bold")
        for change in earlier["changes"]:
            what = " ".join(filter(None, (change["host"], change["what"])))
            yield Text(f"  {what}: {change['before'] or 'none'} -> {change['after'] or 'none'}")
        yield Text()
    yield from (Text(f"Check by hand: {item}", "dim") for item in result["by_hand"])
    counts = result["summary"]
    tally = ", ".join(
        f"{counts[name]} {style.word}" for name, style in OUTCOME_STYLES.items() if counts[name]
    )
    yield Text.assemble((f"{headline(result)}. ", VERDICT_COLOURS[result["verdict"]]), f"Controls: {tally}.")


def _networks(host: dict[str, Any]) -> list[tuple[str, dict[str, Any]]]:
    """By agent. A report of the first release has none."""
    return [(access["agent"], access["network"]) for access in host["access"] if "network" in access]


def _control_lines(control: dict[str, Any]) -> Iterator[Text]:
    outcome = control["outcome"]
    label = f"  {'n/a' if outcome == 'not_applicable' else outcome.upper():<7}"
    yield Text.assemble((label, OUTCOME_STYLES[outcome].colour), f"{control['id']:<8} {control['title']}")
    if outcome == "pass":
        return
    lines = [each["text"] for each in control["evidence"] if each["outcome"] != "pass"]
    if (hidden := len(lines) - MAX_TERMINAL_LINES) > 0:
        lines[MAX_TERMINAL_LINES:] = [f"and {hidden} more, which --json and --html list"]
    if waiver := control.get("waiver"):
        state = "Its waiver expired on" if waiver["expired"] else "Waived until"
        lines.append(f"{state} {waiver['expiration_date']}: {waiver['justification']}")
    if outcome in ("fail", "warn"):
        lines.append(f"Fix: {control['fix']}")
    yield from (Text(f"{'':11}{line}") for line in lines)


def junit(result: Result) -> str:
    root = ElementTree.Element("testsuites", name="sendless verify")
    for name, host in result["hosts"].items():
        tags = Counter(JUNIT_TAGS.get(control["outcome"]) for control in host["controls"])
        totals = {"tests": tags.total(), "failures": tags["failure"], "errors": tags["error"]}
        attributes = {key: str(count) for key, count in (totals | {"skipped": tags["skipped"]}).items()}
        suite = SubElement(root, "testsuite", attributes, name=name, timestamp=host["time"] or result["time"])
        properties = SubElement(suite, "properties")
        SubElement(properties, "property", name="kit_version", value=result["kit_version"])
        SubElement(properties, "property", name="site_sha256", value=result["site"]["sha256"])
        for control in host["controls"]:
            case = SubElement(suite, "testcase", classname=name, name=f"{control['id']} {control['title']}")
            outcome, observed = control["outcome"], control["observed"]
            if tag := JUNIT_TAGS.get(outcome):
                message = control["waiver"]["justification"] if outcome == "waived" else observed
                detail = SubElement(case, tag, message=message.partition("\n")[0])
                detail.text = f"Expected: {control['expected']}\nObserved: {observed}\nFix: {control['fix']}"
            evidence = "\n".join(f"{each['outcome']}: {each['text']}" for each in control["evidence"])
            SubElement(case, "system-out").text = evidence
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def html(result: Result) -> str:
    by_id = {name: {x["id"]: x for x in host["controls"]} for name, host in result["hosts"].items()}
    families = groupby(next(iter(by_id.values())), lambda id: id.partition("-")[0])
    return render(
        "audit/report.html.j2",
        result=result,
        headline=headline(result),
        outcomes=OUTCOME_STYLES,
        families=[(FAMILIES[prefix][1], list(ids)) for prefix, ids in families],
        by_id=by_id,
        networks=[network for host in result["hosts"].values() for network in _networks(host)],
    )
