"""A thousand draft attempts with random faults, checked against what Gmail holds and what gog was run for."""

import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pytest

from sendless.host.common import lane_client
from sendless.host.common.database import Database
from sendless.host.gate import ledger_admin
from sendless.host.gate.store.ledger import WATCH_SECONDS, Ledger
from tests.host.gate.running import Refused
from tests.host.gate.world import World, drafts_in, text_of
from tests.host.lane.running import ACCOUNT

pytestmark = pytest.mark.slow

ROUNDS, ATTEMPTS_A_ROUND = 50, 20
WRITE_FAULTS = [
    *([kind] for kind in ("cut_before", "cut_after", "500_before", "500_after", "429", "403", "400")),
    ["500_after", "500_after"],
    ["500_after", "cut_before"],
    ["500_after", "cut_after"],
    ["500_before", "500_before"],
    ["429", "500_after"],
    ["500_after", "403"],
    ["429"] * 4,
    ["500_after", *["429"] * 4],
]
GATE_STEPS, LANE_STEPS = 60, 16  # more than any attempt takes


class Killed(BaseException):
    """No handler catches it. Unwinding releases only what a real kill would: locks, sockets, transactions."""


class FaultCountdown:
    def __init__(self):
        self._lock, self.remaining, self.fired = threading.Lock(), None, Counter()

    def arm(self, steps):
        self.remaining = self._steps = steps

    def step(self, error):
        with self._lock:
            if self.remaining is not None:
                self.remaining -= 1
                if self.remaining < 0:
                    self.remaining = None
                    self.fired[self._steps] += 1
                    raise error


@pytest.fixture
def gate_faults(monkeypatch):
    """Kills the gate before or after any commit, and while or after a lane works for it."""
    countdown, transaction, receive = FaultCountdown(), Database.transaction, lane_client._receive

    @contextmanager
    def crashing_transaction(database):
        with transaction(database) as db:
            yield db
            if wrote := db.total_changes:
                countdown.step(Killed)
        if wrote:
            countdown.step(Killed)

    def crashing_receive(connection):
        countdown.step(Killed)
        answer = receive(connection)
        countdown.step(Killed)
        return answer

    monkeypatch.setattr(Database, "transaction", crashing_transaction)
    monkeypatch.setattr(lane_client, "_receive", crashing_receive)
    return countdown


class Round:
    """One mailbox, and an agent that repeats every call whatever it was told."""

    def __init__(self, world, seed, gate_faults, lane_faults):
        self.world, self.random = world, random.Random(seed)
        self.gate_faults, self.lane_faults = gate_faults, lane_faults
        self.calls, self.receipts, self.runs = [], {}, Counter()
        world.lanes["draft"].around = self._around

    def _around(self, arguments, run):
        self.lane_faults.step(ConnectionError)  # the lane then closes the connection without answering
        try:
            with self.world.spending() as requests:
                return run()
        finally:
            # A run in which Gmail refused every try does not count, since it may be repeated.
            if {each["status"] for each in requests if each["method"] != "GET"} - {400, 403, 429}:
                self.runs.update(
                    x.removeprefix("--subject=") for x in arguments if x.startswith("--subject=")
                )
            self.lane_faults.step(ConnectionError)

    def attempt(self, key):
        google, chance = self.world.google, self.random.random
        mine = [receipt["draft_id"] for receipt in self.receipts.values()]
        if mine and chance() < 0.25:
            tool, method, arguments = "update_draft", "PUT", {"draft_id": self.random.choice(mine)}
        else:
            tool, method, arguments = "create_draft", "POST", {"to": ["buyer@example.org"]}
        call = (tool, {**arguments, "idempotency_key": key, "subject": key, "body": f"Body of {key}."})
        self.calls.append(call)

        for kind in self.random.choice(WRITE_FAULTS) if chance() < 0.55 else ():
            google.fault(method, "*/drafts*", kind)
        if chance() < 0.2:
            google.fault(method, "*/drafts*", "late", seconds=120)
        if chance() < 0.1:
            google.fault("GET", self.random.choice(["*/drafts", "*/messages/*"]), "cut_before")
        if chance() < 0.1:
            self.world.box.create_draft(b"To: buyer@example.org\r\nSubject: By a person\r\n\r\nHello.")
        if (killing := chance()) < 0.45:
            self.gate_faults.arm(self.random.randrange(GATE_STEPS // 2 if chance() < 0.8 else GATE_STEPS))
        elif killing < 0.65:
            self.lane_faults.arm(self.random.randrange(LANE_STEPS))

        at_once = 3 if chance() < 0.15 else 1
        with ThreadPoolExecutor(at_once) as pool:
            list(pool.map(self.call_tool, [call] * at_once))
        self.gate_faults.remaining = self.lane_faults.remaining = None
        self.call_tool(call)
        google.clear_faults()
        google.advance(self.random.choice([1, 45, 200]))

    def call_tool(self, call):
        tool, arguments = call
        with suppress(Killed):
            try:
                receipt = self.world.call(tool, **arguments)
            except Refused as refusal:
                assert "fault of its own" not in str(refusal)  # noqa: PT017
                return
            first = self.receipts.setdefault(arguments["idempotency_key"], receipt)
            assert {**first, "duplicates": []} == {**receipt, "duplicates": []}
            self.receipts[arguments["idempotency_key"]] = receipt

    def check(self):
        """Returns the problems found, and counts of what happened."""
        self.world.google.advance(WATCH_SECONDS)
        self.world.call("list_drafts")
        for call in self.calls:
            if self.runs[call[1]["idempotency_key"]]:
                self.call_tool(call)
        held = {each["idempotency_key"] for each in ledger_admin.held(self.world.ledger)}
        problems = [f"{key}: gog was run {runs} times" for key, runs in self.runs.items() if runs > 1]
        drafts = drafts_in(self.world.google)
        for draft_id, draft in drafts.items():
            key = str(draft["subject"])
            if key == "By a person":
                continue
            receipt = self.receipts.get(key)
            if not receipt or draft_id not in (receipt["draft_id"], *receipt["duplicates"]):
                problems.append(f"{key}: no receipt names {draft_id}")
            if text_of(draft) != f"Body of {key}.":
                problems.append(f"{key}: wrong body")
        for key, receipt in self.receipts.items():
            if not {receipt["draft_id"], *receipt["duplicates"]} <= drafts.keys() or not self.runs[key]:
                problems.append(f"{key}: a receipt for what was not written")
        problems += [
            f"{key}: neither receipt nor hold" for key in +self.runs if key not in {*self.receipts, *held}
        ]
        duplicates = sum(len(receipt["duplicates"]) for receipt in self.receipts.values())
        return problems, Counter(receipts=len(self.receipts), held=len(held), duplicates=duplicates)


def run_rounds(seeds, gate_faults, lane_faults):
    problems, counts = [], Counter()
    for seed in seeds:
        with World(lanes=["read", "draft"]) as world:
            round_ = Round(world, seed, gate_faults, lane_faults)
            for number in range(ATTEMPTS_A_ROUND):
                round_.attempt(f"seed{seed}-{number}")
            found, counted = round_.check()
            assert not world.google.mail(ACCOUNT)["sent"]
        problems += found
        counts += counted
    return problems, counts


def test_no_fault_makes_a_duplicate_hides_one_or_loses_a_draft(gate_faults, full):
    lane_faults, rounds = FaultCountdown(), ROUNDS if full else ROUNDS // 2
    problems, counts = run_rounds(range(rounds), gate_faults, lane_faults)
    print(
        dict(counts),
        "gate kills:",
        sorted(gate_faults.fired.items()),
        "lane:",
        sorted(lane_faults.fired.items()),
    )

    assert problems == []
    assert counts["receipts"] > 12 * rounds
    assert counts["held"] > rounds
    assert counts["duplicates"] > rounds
    assert gate_faults.fired.keys() >= set(range(16))
    assert lane_faults.fired.keys() >= set(range(8))


def test_the_check_detects_a_gate_that_retries_a_held_attempt(gate_faults, monkeypatch):
    find = Ledger.find

    def find_and_void_held(ledger, *key):
        if (attempt := find(ledger, *key)) and attempt.state == "held":
            ledger.record(attempt, "forgotten", state="void")
            return None
        return attempt

    monkeypatch.setattr(Ledger, "find", find_and_void_held)
    problems, _ = run_rounds([0], gate_faults, FaultCountdown())

    assert any("gog was run 2 times" in fault for fault in problems)


def test_the_check_detects_a_gate_that_misses_late_duplicates(gate_faults, monkeypatch):
    monkeypatch.setattr(Ledger, "watched", lambda *_: [])
    problems, _ = run_rounds(range(3, 7), gate_faults, FaultCountdown())

    assert any("no receipt names" in fault for fault in problems)
