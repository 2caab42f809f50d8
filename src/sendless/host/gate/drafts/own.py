"""Whether a draft is this agent's own, as its ledger tells."""

from sendless.host.common.refusal import Refusal
from sendless.host.gate.call import Call
from sendless.host.gate.store.ledger import Attempt, OwnDraft


def proved(call: Call, draft_id: str) -> tuple[OwnDraft, Attempt]:
    """The draft as it was last proved, and the attempt that wrote it. A person may have edited it since."""
    own = call.ledger.drafts(call.mailbox).get(draft_id)
    if own is None:
        raise Refusal("That is not a draft that you made. list_drafts shows yours.")
    if own.message_id is None:
        raise Refusal("That draft is a duplicate or failed its proof, so it is left to a person.")
    for held in call.ledger.held(call.mailbox):
        if held.plan["summary"].get("draft_id") == draft_id:
            raise wait_for(held, "An attempt on this draft")
    return own, call.ledger.attempt(own.attempt)


def wait_for(held: Attempt, what: str) -> Refusal:
    return Refusal(
        f'{what} is held under the idempotency_key "{held.key}", and may have reached Gmail. '
        "Repeat that call, with that key, to learn the outcome."
    )
