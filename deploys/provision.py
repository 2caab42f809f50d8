"""Make a host match the site. `sendless apply` runs this, and so can pyinfra itself:

SENDLESS_SITE=site.toml pyinfra inventories/inventory.py deploys/provision.py
"""

from sendless import roles
from sendless.converge import apply_record, cleanup, takeover
from sendless.converge.change import Stage
from sendless.converge.deploy_inputs import DeployInputs
from sendless.converge.planner import Planner
from sendless.converge.role import Role
from sendless.host.root.apply.facts import Snapshot
from sendless.roles.manifest import manifest_file
from sendless.roles.trial import key_trials, trials
from sendless.site.layout import Target


def plan(target: Target, snapshot: Snapshot, inputs: DeployInputs) -> list[Stage]:
    """A pure function: it reads nothing from the host, Vault or the network."""
    planner, wanted = Planner(snapshot, inputs), roles.describe(target)

    def stage(role: Role) -> Stage:
        # No key goes to a new host before its firewall is up, so there they are not proved with the trials.
        first_keys = role is roles.secrets.deploy_secrets and not snapshot.managed_paths
        proofs = key_trials(target, snapshot, inputs) if first_keys else ()
        return Stage(role.title, [*proofs, *planner.ensure(role.describe(target))])

    return [
        Stage("Strays", planner.add(cleanup.set_aside_unmanaged(wanted, snapshot))),
        # Early, so that no gateway outside the policy is running when the gate opens to its user.
        Stage("Earlier OpenClaw", [*takeover.changes(snapshot)]),
        *map(stage, roles.PREPARING),  # Each gog build is probed here, before any credential arrives.
        Stage("Trials", [*trials(target, wanted, snapshot, inputs)]),
        # These stop before the firewall forgets their agent, and before a successor needs their sockets.
        Stage("Retired units", [*cleanup.stop_obsolete_units(wanted, snapshot)]),
        *map(stage, roles.INSTALLING),
        # Last, so that an old build serves until its successor does.
        Stage(
            "Manifest",
            [
                *cleanup.remove_obsolete(wanted, snapshot),
                *planner.ensure([manifest_file(wanted)]),
                *apply_record.changes(target, wanted, snapshot, inputs),
            ],
        ),
    ]


def provision(target: Target) -> None:
    from sendless.converge.operations import current_run, queue  # pyinfra is slow to import

    run = current_run()
    queue(run, plan(target, run.snapshot, run.inputs))


if __name__ == "builtins":  # as it is in a file that pyinfra runs
    from sendless.converge.operations import this_host

    provision(this_host())
