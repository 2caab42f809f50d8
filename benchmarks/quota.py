"""The units and time of an agent's work beside plain gog's, with Google 50 ms away."""

import time
from contextlib import contextmanager
from statistics import median
from types import SimpleNamespace

from benchmarks.agent import HostAgent
from benchmarks.mail import Postman
from benchmarks.measure import row
from benchmarks.site import Fleet
from sendless.lab import files, network

ROUND_TRIP = 0.05
ROUNDS = 31
PLAIN_GOG = "/root/gog"
UNLIMITED = 10**7
AGENT = {
    "labels": ["Seen"],
    "rules": [
        {"effect": "allow", "actions": ["search", "read", "draft", "label"]},
    ],
}


@contextmanager
def far_from_google(lab, name, quota=6000, **agent):
    """An agent with the rules that `init` writes, on a mailbox of its own."""
    account = lab.add_mailbox(name)
    lab.google.set_quota(account, quota)
    mailbox = {"lanes": ["read", "draft", "organize"], "quota": quota}
    fleet = Fleet(lab, 1, name, mailbox=(name, mailbox), **AGENT, **agent)
    fleet.apply()
    with HostAgent(fleet) as client:
        client.run("move_google_away", str(network.SERVICES_IP), ROUND_TRIP)
        client.restart()
        stock = (lab.directory / files.ARTIFACTS / "gog-stock").read_bytes()
        client.host.exec("install", "-m700", "/dev/stdin", PLAIN_GOG, input=stock, check=True)
        for lane in client.agent.lanes:
            client.run("enrol", PLAIN_GOG, lane.kind, lane.config, lane.credential)
            client.gog(lane.kind, "labels", "list")  # so that it has an access token
        yield client, Postman(lab.google, account), account


@contextmanager
def metered(lab):
    start, began, cost = len(lab.google.requests()), time.perf_counter(), SimpleNamespace()
    yield cost
    cost.seconds, requests = time.perf_counter() - began, lab.google.requests(start)
    cost.units = sum(request["units"] for request in requests)
    cost.refused = sum(
        request["status"] in (403, 429) for request in requests if "/gmail/" in request["path"]
    )


def gog_reply(client, message_id):
    flags = (f"--reply-to-message-id={message_id}", "--to=buyer@example.org", "--body=Agreed.")
    return client.gog("draft", "drafts", "create", *flags)


def units(lab):
    with far_from_google(lab, "units") as (client, postman, _):
        last = postman.thread(40, labels=())
        hit = next(each for each, kind in reversed(postman.inbox(30).items()) if kind == "letter")

        def compare(work, ours, plain):
            costs = []
            for contender in (ours, plain):
                with metered(lab) as cost:
                    contender()
                costs.append(cost.units)
            row(work, f"{costs[0]} units. Plain gog takes {costs[1]}.")

        for work in ("A search of 10 hits, cold", "The same search again"):
            compare(
                work,
                lambda: client.call("search", query="in:inbox"),
                lambda: client.gog("read", "messages", "search", "--max=10", "in:inbox"),
            )
        for work, each in (
            ("Reading one of its hits", hit),
            ("Reading the last of a thread of 40, cold", last),
        ):
            compare(
                work,
                lambda x=each: client.call("read", message_id=x),
                lambda x=each: client.gog("read", "get", x),
            )
        compare(
            "A reply to it",
            lambda: client.write("create_draft", mode="reply", message_id=last, body="Agreed."),
            lambda: gog_reply(client, last),
        )
        for _ in range(60):
            postman.draft()
        compare(
            "A new draft, in a mailbox that has 60 drafts",
            lambda: client.write("create_draft", to=["buyer@example.org"], subject="Offer", body="Here."),
            lambda: client.gog(
                "draft", "drafts", "create", "--to=buyer@example.org", "--subject=Offer", "--body=Here."
            ),
        )


def triage(lab):
    for archived in (100_000, 1_000_000):
        with far_from_google(lab, f"triage{archived}") as (client, postman, account):
            lab.google.fill(account, archived)
            lab.google.add_label(account, "Seen")
            costs = []
            for contender in (triage_by_gate, triage_by_gog):
                labels = ("INBOX", "UNREAD", lab.google.add_label(account, contender.__name__))
                postman.one("code", labels)
                new = postman.inbox(50, labels)
                answerable = [each for each, kind in new.items() if kind != "newsletter"][:10]
                with metered(lab) as cost:
                    assert set(new) <= set(
                        contender(client, f"label:{contender.__name__} is:unread", answerable)
                    )
                costs.append(f"{cost.units:,} units and {cost.seconds:.0f} s, {cost.refused} refused")
                lab.google.advance(61)
            row(f"A morning's triage among {archived:,} messages", f"{costs[0]}. Plain gog takes {costs[1]}.")


def triage_by_gate(client, query, answerable):
    hits, page = [], {}
    while page != {"page_token": None}:
        answer = client.call("search", query=query, max_results=20, **page)
        assert "problem" not in answer
        hits += [hit["message_id"] for hit in answer["messages"]]
        page = {"page_token": answer.get("next_page_token")}
    for each in hits:
        client.call("read", message_id=each)
        client.write("label", message_id=each, add=["Seen"])
    for each in answerable:
        client.write("create_draft", mode="reply", message_id=each, body="Agreed.")
    return hits


def triage_by_gog(client, query, answerable):
    hits = [hit["id"] for hit in client.gog("read", "messages", "search", "--max=60", query)["messages"]]
    for each in hits:
        client.gog("read", "get", each)
        client.gog("organize", "messages", "modify", "--add=Seen", each)
    for each in answerable:
        gog_reply(client, each)
    return hits


def speed(lab):
    with far_from_google(lab, "speed", UNLIMITED, limits={"calls_per_minute": 100_000}) as (
        client,
        postman,
        _,
    ):
        postman.inbox(10)
        client.call("search", query="in:inbox")
        first, times = client.milliseconds, {}

        def time_of(name, *step):
            client.run(*step)
            times.setdefault(name, []).append(client.milliseconds)

        for number in range(ROUNDS):
            letter, newsletter = postman.one("letter", ()), postman.one("newsletter", ())
            postman.inbox(10)
            jobs = {
                "search": (("search", {"query": "in:inbox"}), ("messages", "search", "--max=10", "in:inbox")),
                "read of a letter": (("read", {"message_id": letter}), ("get", letter)),
                "read of a newsletter": (("read", {"message_id": newsletter}), ("get", newsletter)),
            }
            for job, (ours, plain) in jobs.items():
                steps = [(("cold", job), "gate", *ours), (("gog", job), "gog", "read", *plain)]
                for step in (*steps[:: -1 if number % 2 else 1], (("again", job), "gate", *ours)):
                    time_of(*step)
                time_of("round trip", "round_trip")
        medians = {name: median(each) for name, each in times.items()}
        for job in jobs:
            cold, plain, again = (medians[which, job] for which in ("cold", "gog", "again"))
            row(f"A cold {job}", f"{cold:.0f} ms. Plain gog takes {plain:.0f} ms ({plain / cold:.1f}x).")
            row("The same again", f"{again:.1f} ms, {again - medians['round trip']:.1f} ms over a round trip")
        row("The first search after a restart", f"{first:.0f} ms")


def memory(lab):
    with far_from_google(lab, "memory", UNLIMITED, limits={"calls_per_minute": 100_000}) as (
        client,
        postman,
        _,
    ):
        client.call("read", message_id=(oldest := postman.one("letter", labels=())))
        postman.inbox(6000)
        page, count = {}, 0
        while page != {"page_token": None}:
            answer = client.call("search", query="in:inbox", max_results=20, **page)
            page, count = {"page_token": answer.get("next_page_token")}, count + len(answer["messages"])
        with metered(lab) as cost:
            client.call("read", message_id=oldest)
        assert cost.units > 60, "the cache has dropped nothing, so it is not full"
        now, peak = (client.megabytes(client.agent.gate_service, field) for field in ("VmRSS", "VmHWM"))
        row(
            f"The gate with its cache full, after {count:,} messages",
            f"{now:.0f} MB, and {peak:.0f} MB at its peak",
        )
