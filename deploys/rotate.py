"""Put new secrets into service. `sendless rotate` runs this host by host, and pyinfra itself can too:

SENDLESS_SITE=site.toml pyinfra inventories/inventory.py deploys/rotate.py --data what=token --serial
"""

from sendless.converge.change import Stage
from sendless.converge.operations import queue, under_pyinfra
from sendless.converge.rotation import Rotation
from sendless.converge.run import Run, start_run
from sendless.credentials.vault.store import Store
from sendless.roles import rotation
from sendless.site.load import load_site
from sendless.ssh.connector import connection_of


def plan(run: Run, wanted: Rotation) -> list[Stage]:
    lanes, agents = wanted.lanes_on(run.target.name), wanted.agents_on(run.target.name)
    match wanted.what:
        case "client" | "token":
            return [rotation.replace_credentials(run.target, run.planner, lanes)]
        case "keyring":
            return [rotation.replace_keyrings(run.target, run.planner, lanes)]
        case "gateway":
            return [rotation.replace_gateway_tokens(run.target, run.planner, agents)]
        case "bearer":
            return [rotation.replace_bearer_hashes(run.target, run.planner, agents)]


if __name__ == "builtins":  # as it is in a file that pyinfra runs. It delivers, and writes nothing to Vault.
    with under_pyinfra() as (host, site_file):
        wanted = Rotation.of(load_site(site_file), host.data.get("what", "token"), host.data.get("only"))
        inputs = wanted.inputs(Store.connect(wanted.site) if wanted.uses_vault else None)
        run = start_run(connection_of(host), inputs)
        queue(run, plan(run, wanted))
