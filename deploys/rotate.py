"""Put new secrets into service. `sendless rotate` runs this host by host, and pyinfra itself can too:

SENDLESS_SITE=site.toml pyinfra inventories/inventory.py deploys/rotate.py --data what=token --serial
"""

from sendless.converge.operations import begin_as_found, under_pyinfra
from sendless.converge.rotation import Rotation
from sendless.credentials.vault.store import Store
from sendless.roles import rotation
from sendless.site.layout import Target
from sendless.site.load import load_site


def rotate(target: Target, wanted: Rotation) -> None:
    lanes, agents = wanted.lanes_on(target.name), wanted.agents_on(target.name)
    if wanted.what in ("client", "token"):
        rotation.replace_credentials(lanes)
    elif wanted.what == "keyring":
        rotation.replace_keyrings(lanes)
    elif wanted.what == "gateway":
        rotation.replace_gateway_tokens(agents)
    else:
        rotation.replace_bearer_hashes(agents)


if __name__ == "builtins":  # as it is in a file that pyinfra runs. It delivers, and writes nothing to Vault.
    with under_pyinfra() as (host, site_file):
        wanted = Rotation.of(load_site(site_file), host.data.get("what", "token"), host.data.get("only"))
        supplies = wanted.supplies(Store.connect(wanted.site) if wanted.uses_vault else None)
        rotate(begin_as_found(host, supplies).target, wanted)
