"""One mailbox with an address for each of three agents, and each way in which mail reaches it."""

from tests.host.gate.world import letter

SALES, BILLING, SUPPORT = "sales@example.com", "billing@example.com", "{}+support@example.com"


def identities(account):
    return {"sales": SALES, "billing": BILLING, "support": SUPPORT.format(account.partition("@")[0])}


def send_as(account):
    sales = {
        "displayName": "Sæles Desk",
        "replyToAddress": "orders@example.com",
        "signature": "<b>Sales</b> team",
    }
    return [
        {"sendAsEmail": account, "isPrimary": True},
        *(
            {"sendAsEmail": each, "verificationStatus": "accepted"}
            for each in list(identities(account).values())[1:]
        ),
        {"sendAsEmail": SALES, "verificationStatus": "accepted", **sales},
        {"sendAsEmail": "pending@example.com", "verificationStatus": "pending"},
    ]


def deliveries(account):
    """By name: the headers that Google put on top, those of the sender, and whose it is under a catch-all."""
    support = identities(account)["support"]

    def caught(address):
        return [f"Delivered-To: {account}", f"X-Gm-Original-To: {address}"]

    cases = {
        "catch-all": (caught(SALES), {"To": SALES}, "sales"),
        "plus-address": ([f"Delivered-To: {support}"], {"To": support}, "support"),
        "alias": ([f"Delivered-To: {BILLING.upper()}"], {"To": f"Billing <{BILLING}>"}, "billing"),
        "tag on an alias": (
            [f"Delivered-To: {SALES.replace('@', '+eu@')}"],
            {"To": "x@example.net"},
            "sales",
        ),
        "bcc": (caught(BILLING), {"To": SALES}, "billing"),
        "internal": ([], {"From": "boss@example.com", "To": f"x@example.net, {SALES}, {BILLING}"}, "sales"),
        "forged delivered-to": (
            [f"Delivered-To: {BILLING}"],
            {"Delivered_To": SALES, "To": SALES},
            "billing",
        ),
        "forged original-to": (caught(BILLING), {"X_Gm_Original_To": SALES, "To": SALES}, "triage"),
        "forged from": (caught(BILLING), {"From": SALES, "To": BILLING}, "billing"),
        "nobody's": (caught("ghost@example.com"), {"To": SALES}, "triage"),
        "unverified": (["Delivered-To: pending@example.com"], {"To": "pending@example.com"}, "triage"),
    }
    return {
        name: ("".join(f"{line}\n" for line in top).encode() + letter(name, Subject=name, **headers), owner)
        for name, (top, headers, owner) in cases.items()
    }


def to(address, body="Please send a quote.", **headers):
    return f"Delivered-To: {address}\n".encode() + letter(body, To=address, **headers)
