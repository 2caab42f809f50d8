"""GOG: the gog builds are the pinned ones, and refuse to send."""

from collections.abc import Collection

from sendless.audit.checker import Checker
from sendless.audit.control import Severity, control
from sendless.audit.evidence import Evidence
from sendless.host.common import probe
from sendless.host.common.operations import STOCK, kit_profile

REBUILD = "Build gog with the profile from `sendless profiles`, then run `sendless pin` and `sendless apply`."


def check_probes(evidence: Evidence, check: Checker, aspects: Collection[probe.Aspect], summary: str) -> None:
    for kind, build in evidence.target.builds.items():
        if (observed := evidence.builds[kind].observed) is None:
            check.error(f"{build.path} is not the pinned file, so it was not run")
            continue
        faults = (f"{build.path}: {x.message}" for x in probe.faults(build, observed) if x.aspect in aspects)
        refused = ", ".join(name.replace(".", " ") for name, x in observed["refusals"].items() if x["code"])
        values = {**observed, "commands": len(observed["commands"] or ()), "refused": refused or "nothing"}
        check.none(faults, f"the {kind} build {summary.format_map(values)}")


@control("GOG-01", "Each build is the pinned file", Severity.CRITICAL)
def test_each_build_has_its_pinned_digest(evidence: Evidence, check: Checker) -> None:
    """The digest is all that ties the file on the host to the build that someone examined.

    Expected: Each build has the SHA-256 digest in the site file.
    """
    for kind, build in evidence.target.builds.items():
        digest = evidence.builds[kind].sha256
        pinned = "as pinned" if digest == build.sha256 else f"and {build.sha256} is pinned"
        check.that(digest == build.sha256, f"{build.path} has digest {digest or '(no such file)'}, {pinned}")


@control(
    "GOG-02", "Each build has its version, its profile and no extra command", Severity.CRITICAL, fix=REBUILD
)
def test_each_build_is_what_it_was_pinned_as(evidence: Evidence, check: Checker) -> None:
    """A digest shows that a file has not changed, not that the right file was pinned.

    Expected: Run as `nobody`, each reports the pinned version and profile, and that profile's command tree.
    """
    summary = "is gog {version} with the profile {profile} and {commands} commands"
    check_probes(evidence, check, ("version", "profile", "commands"), summary)


@control("GOG-03", "Each build refuses to send", Severity.CRITICAL, fix=REBUILD)
def test_each_build_refuses_to_send(evidence: Evidence, check: Checker) -> None:
    """The send code is still inside a profile build, so only its answers show that it is shut.

    Expected: Each command that sends, exports a token or changes settings meets the profile's own refusal.
    """
    check_probes(evidence, check, ["refusals"], "refuses {refused}")


@control("GOG-04", "Each build has the kit's own narrow profile", Severity.LOW, fix=REBUILD)
def test_each_build_has_the_narrowest_profile(evidence: Evidence, check: Checker) -> None:
    """Upstream's profiles open hundreds of commands that no lane needs, and hide the mailbox's settings.

    Expected: No build is of an upstream profile or stock. One that is gives a warning.
    """
    for kind, build in evidence.target.builds.items():
        if build.profile == kit_profile(kind):
            check.that(True, f"the {kind} build is pinned with {build.profile}")
        else:
            what = "has no profile" if build.profile == STOCK else f"has upstream's profile {build.profile}"
            check.warn(f"the {kind} build {what}, which is wider than its lane needs")


@control("GOG-05", "Each lane narrows its build to its own commands", Severity.HIGH)
def test_each_lane_narrows_its_build(evidence: Evidence, check: Checker) -> None:
    """Lanes share the mail build, so gog's allow list is what keeps one from another's commands.

    Expected: Each running lane gives gog the exact allow list of its kind. Run as `nobody` with that list,
    its build refuses a command of each other job that it has: enrolling, drafting, organizing and sending.
    """
    for lane in evidence.lanes:
        build = evidence.target.build_for(lane.kind)
        observed = evidence.builds[build.kind].observed
        if observed is None or observed["commands"] is None:
            check.error(f"{build.path} did not run, so the allow list of {lane.name} was not tried")
        elif problem := (found := observed["lanes"][lane.name]).get("problem"):
            check.error(f"{lane.name}: {problem}")
        else:
            faults = probe.narrowing_faults(lane.kind, observed["commands"], found)
            refused = "".join(f", not {name.replace('.', ' ')}" for name in found["refusals"])
            summary = f"{lane.name} lets the {build.kind} build run only its own commands{refused}"
            check.none((f"{lane.name}: {fault}" for fault in faults), summary)
