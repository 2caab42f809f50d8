"""A real gate process, called through its socket."""

import json
import sys
import threading

import anyio
import pytest
from mcp import Client, StdioServerParameters

from sendless.host.agent import relay
from sendless.host.gate.server.unix_socket import MAX_FRAME
from tests.host.agent.test_relay import RELAY_LAUNCHER
from tests.host.gate.running import RunningGate, answer_in
from tests.host.gate.world import NOTE, World, drafts_in, letter, text_of
from tests.host.renderer.documents import files

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def world():
    with World() as world:
        yield world


@pytest.fixture(scope="module")
def gate(world):
    with RunningGate(world.lanes.values(), labels=["Work"]) as gate:
        yield gate


def test_the_official_client_can_call_every_tool_through_the_relay(world, gate):
    world.deliver(letter(files=[("parts.csv", b"1,2"), ("part.png", files.png())], Subject="Parts"))

    async def work():
        command = StdioServerParameters(
            command=sys.executable, args=["-IS", "-c", RELAY_LAUNCHER, relay.__file__, str(gate.folder)]
        )
        async with Client(command) as client:
            unused = {tool.name for tool in (await client.list_tools()).tools}

            async def call(tool, **arguments):
                result = await client.call_tool(tool, arguments)
                assert not result.is_error, result.content[0].text
                unused.discard(tool)
                return json.loads(result.content[0].text)

            [hit] = (await call("search", query="subject:Parts"))["messages"]
            target = {"message_id": hit["message_id"]}
            await call("read", **target)
            await call("read_thread", thread_id=hit["thread_id"])
            await call("get_attachment", attachment=1, **target)
            await call("read_attachment", attachment=1, **target)
            _, picture = (await client.call_tool("read_attachment", {"attachment": 2, **target})).content
            assert (picture.type, picture.mime_type, picture.data[:5]) == ("image", "image/png", "iVBOR")
            receipt = await call("create_draft", idempotency_key="a", mode="reply", body="Soon.", **target)
            await call("update_draft", idempotency_key="b", draft_id=receipt["draft_id"], body="Friday.")
            await call("create_label", idempotency_key="c", name="Work")
            await call("label", idempotency_key="d", add=["Work"], **target)
            for tool in ("mark_read", "mark_unread", "archive", "trash", "restore"):
                await call(tool, idempotency_key=tool, **target)
            for tool in ("list_drafts", "list_labels", "list_mailboxes"):
                await call(tool)
            await call("escalate", kind="other", reason="A question.")
            return receipt, unused, await client.call_tool("send", {})

    receipt, unused, refusal = anyio.run(work)
    assert (text_of(world.draft(receipt))[:8], unused, refusal.is_error) == ("Friday.\n", set(), True)


@pytest.mark.parametrize("loss", ["cancelled", "hung up", "gate killed"])
def test_a_call_whose_answer_never_arrives_is_not_repeated(world, gate, loss):
    reached, go = threading.Event(), threading.Event()

    def slowly(arguments, run):
        if "create" in arguments[:3]:
            reached.set()
            go.wait(60)
        return run()

    world.lanes["draft"].around, draft = slowly, {**NOTE, "subject": loss, "idempotency_key": loss}
    session = gate.session()
    request = session.begin("create_draft", **draft)
    assert reached.wait(60)
    if loss == "cancelled":
        session.send({"method": "notifications/cancelled", "params": {"requestId": request}})
    elif loss == "hung up":
        session.connection.shutdown(2)
    else:
        gate.kill()
        gate.start()
    go.set()
    receipt = gate.session().call("create_draft", **draft)
    made = [draft_id for draft_id, mail in drafts_in(world.google).items() if mail["subject"] == loss]
    assert made == [receipt["draft_id"]]


def test_an_oversized_or_garbled_request_is_refused_and_the_session_goes_on(gate):
    session = gate.session()
    request = session.begin("create_draft", idempotency_key="big", **NOTE | {"body": "x" * MAX_FRAME})
    answer = session.receive()
    assert (answer["id"], "over the limit" in answer["error"]["message"]) == (request, True)
    session.write(b"\xff\xfe{]\n" + b"[" * 100_000 + b"\n")
    request = session.begin("list_labels")
    while (answer := session.receive()).get("id") != request:
        assert "error" in answer
    assert "INBOX" in answer_in(answer)["labels"]


def test_each_listed_tool_has_all_four_annotations(gate):
    tools = gate.session().request("tools/list")["tools"]

    def having(hint):
        return {tool["name"] for tool in tools if tool["annotations"][hint]}

    reading = {"search", "read", "read_thread", "read_attachment", "list_drafts"}
    changing = {"update_draft", "label", "archive", "mark_read", "mark_unread", "trash", "restore"}
    assert having("readOnlyHint") == {*reading, "list_labels", "list_mailboxes"}
    assert having("destructiveHint") == changing
    assert having("idempotentHint") == {tool["name"] for tool in tools} - {"get_attachment"}
    assert having("openWorldHint") == {*reading, "get_attachment", "create_draft", "update_draft"}
