"""A new user's machine, with an empty folder and home, from which the lab's host and Google are reached."""

import json
import os
import shlex
import subprocess
import sys
from contextlib import chdir

import requests

from sendless.artifacts.vault import vault_program
from sendless.cache import cache_dir
from sendless.lab.api import COMMANDS_THAT_CALL_GOOGLE
from sendless.lab.terminal import run_in_terminal

SENDLESS = (sys.executable, "-m", "sendless")


class Newcomer:
    def __init__(self, lab, home, account):
        self.lab, self.account, self.folder = lab, account, home / "mail"
        self.folder.mkdir()
        (home / "Downloads").mkdir()
        (home / "Downloads/client_secret.json").write_text(json.dumps(lab.google.add_client()))
        self._own_env = {
            "HOME": str(home),
            "XDG_DATA_HOME": str(home / ".local/share"),
            "XDG_CACHE_HOME": str(cache_dir("locks").parents[1]),
            "PATH": f"{vault_program().parent}:{os.environ['PATH']}",
            "BROWSER": "true",
        }

    def env(self, command=""):
        """With no Vault and no site named."""
        base = self.lab.google_env if command in COMMANDS_THAT_CALL_GOOGLE else self.lab.env
        kept = {key: value for key, value in base.items() if not key.startswith(("VAULT_", "SENDLESS_"))}
        return kept | self._own_env

    def converse(self, line, answers):
        """Runs a line that starts with `sendless` at a terminal."""
        with chdir(self.folder):
            code, shown = run_in_terminal([*SENDLESS, *shlex.split(line)[1:]], answers, self.env())
        assert code == 0, shown

    def run(self, line, input=""):
        """Runs a line that starts with `sendless`, and consents at each link that it prints."""
        arguments = shlex.split(line, comments=True)[1:]
        command = [*SENDLESS, *arguments]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        output = ""
        with subprocess.Popen(
            command, cwd=self.folder, env=self.env(arguments[0]), text=True, **pipes
        ) as run:
            run.stdin.write(input)
            run.stdin.close()
            for printed in run.stdout:
                output += printed
                if printed.startswith("https://accounts.google.com/"):
                    requests.get(self.lab.google.consent(printed.strip(), self.account), timeout=60)
        assert run.returncode == 0, f"{line}\n{output}"
        return output
