"""KIT: the managed files and OpenClaw's tool policy are as the site says."""

import hashlib
from collections.abc import Iterable, Iterator

from sendless import __version__
from sendless.artifacts import wheels
from sendless.audit.checker import Checker
from sendless.audit.control import Severity, control
from sendless.audit.evidence import Evidence
from sendless.converge import resources
from sendless.host.root.audit.system import is_within, parents_of
from sendless.openclaw.compliance import violations
from sendless.site import layout

KINDS = {
    **dict.fromkeys((resources.Directory, resources.Wheels, resources.OpenClawFolder), "directory"),
    resources.Socket: "socket",
}


def require_same_version(evidence: Evidence, check: Checker) -> bool:
    """Every file of another version differs. KIT-01 reports that once, so the other controls do not."""
    if (version := evidence.collected.machine.kit_version) in (None, "", __version__):
        return True
    reason = f"the host has sendless {version}, whose files this version does not know: see KIT-01"
    check.not_applicable(reason)
    return False


def drifted(evidence: Evidence, files: Iterable[resources.File]) -> Iterator[str]:
    for file in files:
        digest, node = hashlib.sha256(file.content.encode()).hexdigest(), evidence.nodes.get(file.path)
        if node is None:
            yield f"{file.path} is missing"
        elif node.sha256 != digest:
            yield f"{file.path} has digest {node.sha256 or f'(a {node.kind})'}, and the site gives {digest}"


@control("KIT-01", "The host has this version of the kit", Severity.MEDIUM)
def test_the_host_has_this_version_of_the_kit(evidence: Evidence, check: Checker) -> None:
    """What belongs on a host is worked out by the auditor's own copy of the kit.

    Expected: The host's manifest names the version of sendless that is auditing it.
    Fix: Run `sendless apply`, or audit with the version that the host has.
    """
    version = evidence.collected.machine.kit_version
    check.that(version == __version__, f"the host has {version or 'no manifest'}, and this is {__version__}")


@control("KIT-02", "No managed file has drifted", Severity.CRITICAL)
def test_no_managed_file_has_drifted(evidence: Evidence, check: Checker) -> None:
    """The rules, and the code that applies them, are only as good as the copy on the host.

    Expected: The gate's rules, the lanes' configs, the units and the kit's code have the digests that the
    site gives.
    """
    if require_same_version(evidence, check):
        files = evidence.expected(resources.File)
        check.none(drifted(evidence, files), f"{len(files)} files have the digests that the site gives")


@control("KIT-03", "Managed files have their exact owners and modes", Severity.HIGH)
def test_managed_files_have_their_owners_and_modes(evidence: Evidence, check: Checker) -> None:
    """The tries cover the kit's own users. The modes keep out everyone else on the host.

    Expected: Each file, folder and socket is of the kind, owner, group and mode that the kit gives it.
    """

    def faults(expected: resources.Node) -> Iterator[str]:
        kind = KINDS.get(type(expected), "file")
        should_be = f"{kind} {expected.owner}:{expected.group} {expected.mode:04o}"
        if (node := evidence.nodes.get(expected.path)) is None:
            yield f"{expected.path} is missing"
        elif (found := f"{node.kind} {node.owner}:{node.group} {node.mode:04o}") != should_be:
            yield f"{expected.path} is {found}, and should be {should_be}"

    if require_same_version(evidence, check):
        paused = [x for x in evidence.expected(resources.Socket) if evidence.paused_units & set(x.restarts)]
        nodes = [node for node in evidence.expected(resources.Node) if node not in paused]
        check.none((x for node in nodes for x in faults(node)), f"all {len(nodes)} are as they should be")


@control(
    "KIT-04",
    "Nothing else lies among the kit's files",
    Severity.HIGH,
    expected=f"{layout.ETC}, {layout.OPT} and the units named sendless-* hold only what the site puts there.",
)
def test_the_kits_folders_hold_no_other_file(evidence: Evidence, check: Checker) -> None:
    """An extra module is imported, an old build can be run, and a retired lane's credential still works."""
    if require_same_version(evidence, check):
        known = {layout.WHEELS, *(node.path for node in evidence.expected(resources.Node))}
        known |= {f"{layout.WHEELS}/{name}" for name in evidence.vendor.wheels} | parents_of(known)
        found = [x for x in evidence.nodes if is_within(x, layout.ETC, layout.OPT, layout.UNITS)]
        # `systemctl enable` makes the .wants folders.
        found = [path for path in found if path != layout.UNITS and not path.endswith(".wants")]
        strays = (f"{path} is not the kit's" for path in found if path not in known)
        check.none(strays, f"{len(found)} entries, all known")


@control("KIT-05", "The gate's libraries are the locked ones", Severity.HIGH)
def test_the_gates_libraries_are_the_locked_ones(evidence: Evidence, check: Checker) -> None:
    """They run inside the gate, with its access to the lanes.

    Expected: Each wheel has a digest from the kit's lock file, and what is unpacked is exactly those wheels.
    """
    if require_same_version(evidence, check):
        vendor, locked = evidence.vendor, wheels.pinned_digests()
        libraries = {name: wheels.package_of(name) for name in vendor.wheels}
        faults = [
            f"{layout.WHEELS}/{name} has digest {digest}, which is not in the lock file"
            for name, digest in vendor.wheels.items()
            if digest not in locked.get(libraries[name], ())
        ]
        wanted = wheels.packages(has_page=bool(evidence.target.page))
        faults += [f"the wheel of {x} is missing" for x in sorted(wanted - set(libraries.values()))]
        faults += vendor.differences
        check.none(faults, f"{vendor.files:,} files match {len(libraries)} locked wheels")


@control("KIT-06", "OpenClaw's tool policy closes every mail route", Severity.HIGH)
def test_the_tool_policy_closes_every_mail_route(evidence: Evidence, check: Checker) -> None:
    """The policy is what restrains the model itself, before any Unix boundary is needed.

    Expected: The config that the gateway reads offers the site's tools, and reopens no hook, skill or plugin.
    """
    for agent in evidence.agents:
        if not agent.settings.openclaw:
            check.not_applicable(f"{agent.name} has no OpenClaw")
        elif (gateway := evidence.gateways[agent.user]).config is None:
            check.fail(f"the config of {agent.name}, {gateway.config_path}, is not the kit's plain JSON")
        else:
            faults = (f"{gateway.config_path}: {fault}" for fault in violations(gateway.config, agent))
            tools = ", ".join(agent.tools)
            check.none(faults, f"{agent.name} is {agent.settings.tools}, with the mail tools {tools}")


@control("KIT-07", "The kit's own OpenClaw is the pinned one", Severity.HIGH)
def test_the_kits_openclaw_is_the_pinned_one(evidence: Evidence, check: Checker) -> None:
    """The tool policy is only as good as the program that applies it.

    Expected: Where the kit installed Node and OpenClaw, the whole folder has its pinned digest.
    Fix: Delete the folder, and run `sendless apply`.
    """
    folders = evidence.expected(resources.OpenClawFolder)
    if not folders:
        check.not_applicable("the kit installs no OpenClaw here")
    for folder in folders if require_same_version(evidence, check) else ():
        found = evidence.openclaw[folder.path]
        check.that(found == folder.sha256, f"{folder.path} has digest {found}, and {folder.sha256} is pinned")
