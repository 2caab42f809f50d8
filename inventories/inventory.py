"""The hosts of the site in $SENDLESS_SITE, as a pyinfra inventory. Their data holds no secret."""

import os
from pathlib import Path

from sendless.site.load import load_site
from sendless.ssh import connector

_file = Path(os.environ.get("SENDLESS_SITE", "site.toml")).absolute()
_site = load_site(_file)

connector.install()
sendless_hosts = (connector.inventory(_site, _site.hosts), {"sendless_site": str(_file)})
