"""The token in an invitation to the owners' page. Whoever has it can enrol, so no agent may be shown it."""

import re

PREFIX = "sendless_invite_"
PATTERN = re.compile(PREFIX + "[0-9a-f]{32}")
