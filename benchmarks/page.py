"""The page's screens, for an agent whose log has a million entries, all of them today's."""

import re
import time
import tomllib
from functools import partial
from statistics import median

import requests
import tomlkit

from benchmarks.agent import HostAgent
from benchmarks.evidence import FILL
from benchmarks.measure import row
from benchmarks.site import Fleet
from sendless.lab import files, page_demo, working_day
from sendless.site.layout import Page
from tests.host.page.world import play

ENTRIES, ROUNDS = 1_000_000, 7
# In place of a browser's ceremony, which is not what is timed.
SIGN_IN = f"""
import sys; sys.path.insert(0, "/opt/sendless/lib")
from sendless.host.page.store import Store, hash_of
store = Store("{Page.state}")
store.invite(hash_of("token"), "{page_demo.OWNER}", "benchmark", 60)
print(store.start_session(store.enrol("token", "0" * 12, "Benchmark", b"", 0)))
"""


def page(lab):
    # The restarts below would otherwise spend a minute's quota several times over.
    fleet = Fleet(lab, 1, "page", mailbox=(files.MAILBOX, {"quota": 10**6}))
    lab.google.set_quota(lab.account, 10**6)
    (host,), site = fleet.hosts, tomllib.loads(fleet.site.read_text())
    page_demo.add_page(site, host, *site["agents"])
    fleet.site.write_text(tomlkit.dumps(site))
    fleet.apply()
    url, browser = site["hosts"][host.name]["page"]["url"], requests.Session()
    browser.trust_env = False
    browser.cookies["sendless"] = host.exec(
        "python3", "-Bc", SIGN_IN, user=Page.user, check=True
    ).stdout.strip()

    def load(path):
        """The seconds, and the units of Gmail's quota."""
        before, started = len(lab.google.requests()), time.perf_counter()
        answer = browser.get(url + path, allow_redirects=False)
        seconds = time.perf_counter() - started
        assert (
            answer.status_code,
            bool(re.search("are missing|cannot be (shown|fetched)", answer.text)),
        ) == (200, False), answer.text
        return seconds, sum(request.get("units", 0) for request in lab.google.requests(before))

    with HostAgent(fleet) as agent:
        names, at = agent.agent, f"/agents/{agent.agent.name}"
        fill = (names.gate_service, names.gate_user, names.activity_log, "mixed", str(ENTRIES))
        host.exec("python3", "-IB", "-", *fill, input=FILL.read_text(), check=True, timeout=3600)
        play(working_day.deliver(lab.google, lab.account), partial(agent.run, "gate_text"))
        reply, forward, _, label, *_, flagged = re.findall(r'"whole" href="(.*?)"', browser.get(url).text)
        screens = {
            "Waiting, with 7 requests": "/",
            "A reply to send": reply,
            "A forward with two files, to a new recipient": forward,
            "A PDF of that forward": f"{forward}/files/1",
            "The picture of its page": f"{forward}/files/1/pages/1",
            "A change of labels": label,
            "An escalation": flagged,
            "Activity": f"{at}/activity",
            "Activity, the refusals alone": f"{at}/activity?only=refused",
            "Activity, half a million entries back": f"{at}/activity?before={ENTRIES // 2}",
            "Rules": f"{at}/rules",
            "Health": f"{at}/health",
        }
        for name, path in screens.items():
            first, again = [], []
            for _ in range(ROUNDS):
                host.exec("systemctl", "restart", Page.service, Page.helper_service, check=True)
                load(f"{at}/pause")
                first.append(load(path))
                again.append(load(path))
            cold, warm = (median(seconds for seconds, _ in each) * 1000 for each in (first, again))
            row(f"The page: {name}", f"{cold:.0f} ms and {first[-1][1]} units; again, {warm:.0f} ms")
