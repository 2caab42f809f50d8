"""Prove an agent's new model and channel keys with a real call each, before they replace those in service."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, urlsplit

from sendless.host.common import host_key
from sendless.host.common.key_endpoints import OPENAI_URL, SUBSCRIPTION_PREFIX, Endpoint, Table, endpoints
from sendless.host.common.remote_call import Problem
from sendless.host.root.apply import system, trial
from sendless.host.root.apply.key_client import Answer, Call
from sendless.host.root.apply.step import UploadStep

PROMPT = "Say OK."
MAX_TOKENS = 16  # the least that OpenAI's Responses API takes
OK = r'"ok"\s*:\s*true'


@dataclass(frozen=True)
class Keys:
    """An agent's keys by their variables, and the OpenClaw config that uses them."""

    values: dict[str, str]
    config: Table
    routed: Sequence[Endpoint] = ()  # where an egress service sends those that the config sends to it


@dataclass(frozen=True)
class KeyFiles:
    gateway_config: str
    gateway_keys: str
    egress_config: str
    egress_keys: str

    def read(self) -> Keys:
        """The keys in service. The egress service's take the place of the gateway's placeholders."""
        config, routed = {}, []
        with suppress(OSError, ValueError):
            config = json.loads(Path(self.gateway_config).read_bytes())
        with suppress(OSError, ValueError, LookupError, TypeError):
            routes = json.loads(Path(self.egress_config).read_bytes())["routes"].values()
            routed = [Endpoint(**route["endpoint"]) for route in routes]
        held = json.loads(host_key.decrypt(self.egress_keys) or b"{}")
        return Keys(system.read_environment(self.gateway_keys) | held, config, routed)


class ProveKeys(UploadStep):
    """The content is the agent's keys from Vault, as JSON."""

    agent: str
    config: str
    in_service: KeyFiles
    client: str  # the source of `key_client`
    sandbox: tuple[str, ...]

    def receive(self, content: Iterator[bytes]) -> list[str]:
        new = Keys(json.loads(b"".join(content)), json.loads(self.config))
        return prove(self.agent, new, self.in_service.read(), self._send)

    def _send(self, calls: Sequence[Call]) -> list[Answer]:
        """As a user of its own: the agent's could read a key that is then refused, or forge the answer."""
        output, error = trial.run_once(
            "a key",
            ["/usr/bin/python3", "-IS", "${CREDENTIALS_DIRECTORY}/client", "${CREDENTIALS_DIRECTORY}/calls"],
            ["DynamicUser=yes", "RestrictAddressFamilies=AF_UNIX AF_INET AF_INET6", *self.sandbox],
            {"client": self.client.encode(), "calls": json.dumps(calls).encode()},
        )
        try:
            return [Answer(*answer) for answer in json.loads(output)]
        except ValueError:
            raise Problem(f"the proof did not run: {error}. No key was replaced.") from None


def prove(agent: str, new: Keys, old: Keys, send: Callable[[Sequence[Call]], list[Answer]]) -> list[str]:
    """Raises `Problem` if the old keys must stay. Returns a note for each key that goes in unproved."""
    changed = sorted(name for name, value in new.values.items() if value != old.values.get(name))
    calls = [(x, call) for x in endpoints(new.config, changed) if (call := _call(x, new.values[x.variable]))]
    untested = set(changed) - {endpoint.variable for endpoint, _ in calls}
    unproved = dict.fromkeys(untested, "the kit has no call that tests it")
    answers = send([call for _, call in calls]) if calls else []
    for (endpoint, _), answer in zip(calls, answers, strict=True):
        if answer.verdict == "accepted":
            continue
        name, service = endpoint.variable, urlsplit(endpoint.url).netloc.rpartition("@")[2]
        store = f"Store the right key with `sendless secret put {agent} {name}`, and run this again."
        if answer.verdict == "refused":
            raise Problem(f"{service} refuses {name} ({answer.detail}). No key was replaced. {store}")
        busy = answer.verdict == "unavailable"
        what = "is unreachable or overloaded" if busy else "neither accepted nor refused it"
        unproved[name] = f"{service} {what} ({answer.detail})"
        # A key under a new name replaces one too, if another name has gone.
        replaces = name in old.values or old.values.keys() - new.values.keys()
        if replaces and _old_key_stays(answer, _try_old_key(endpoint, old, send)):
            step = (
                "Run this again when it answers."
                if busy
                else f"Its account may lack credit or this model. {store}"
            )
            raise Problem(f"{name} is unproved: {unproved[name]}. No key was replaced. {step}")
    return [
        f"The key {name} of {agent} went unproved: {why}. Check that the agent can use it."
        for name, why in sorted(unproved.items())
    ]


def _old_key_stays(new: Answer, old: Answer | None) -> bool:
    """For a new key that was neither accepted nor refused. `old` is None if it could not be tried."""
    if old and old.verdict == "refused":
        return False
    # If neither key gets a clear answer, this call does not suit the service, and would hold back any key.
    return new.verdict == "unavailable" or (old is not None and old.verdict != "unclear")


def _try_old_key(
    endpoint: Endpoint, old: Keys, send: Callable[[Sequence[Call]], list[Answer]]
) -> Answer | None:
    """Only where it is in use: one provider's key must not be shown to the provider that takes its place."""
    in_use = (*endpoints(old.config, old.values), *old.routed)
    names = [x.variable for x in in_use if x.url == endpoint.url and x.variable in old.values]
    if names:
        name = endpoint.variable if endpoint.variable in names else names[0]
        if call := _call(endpoint, old.values[name]):
            return send([call])[0]
    return None


def _call(endpoint: Endpoint, key: str) -> Call | None:
    """A model has to answer, since many servers list their models whatever the key."""
    url, model, prompt = endpoint.url, endpoint.model, [{"role": "user", "content": PROMPT}]
    chat: Table = {"model": model, "messages": prompt, "stream": False}
    bearer = endpoint.headers | {"Authorization": f"Bearer {key}"}

    def key_in(header: str) -> dict[str, str]:
        return bearer if endpoint.bearer else endpoint.headers | {header: key}

    match endpoint.api:
        case "anthropic-messages" if SUBSCRIPTION_PREFIX not in key:
            headers = {"anthropic-version": "2023-06-01"} | key_in("x-api-key")
            url = f"{url.removesuffix('/v1')}/v1/messages"
            return Call(url, headers, chat | {"max_tokens": MAX_TOKENS}, '"content"')
        case "openai-completions":
            limit = "max_completion_tokens" if url == OPENAI_URL else "max_tokens"
            return Call(f"{url}/chat/completions", bearer, chat | {limit: MAX_TOKENS}, '"choices"')
        case "openai-responses":
            body: Table = {"model": model, "input": prompt, "max_output_tokens": MAX_TOKENS, "store": False}
            return Call(f"{url}/responses", bearer, body, '"output"')
        case "google-generative-ai":
            body = {
                "contents": [{"parts": [{"text": PROMPT}]}],
                "generationConfig": {"maxOutputTokens": MAX_TOKENS},
            }
            url = f"{url}/models/{quote(model)}:generateContent"
            return Call(url, key_in("x-goog-api-key"), body, '"usageMetadata"')
        case "telegram":  # It answers 404 to what does not look like a token.
            return Call(f"{url}/bot{quote(key, safe=':')}/getMe", {}, None, OK, refusals=(401, 404))
        case "slack":
            return Call(f"{url}/auth.test", bearer, {}, OK)
        case "discord":
            headers = {"Authorization": f"Bot {key.removeprefix('Bot ')}"}
            return Call(f"{url}/users/@me", headers, None, '"username"')
    return None
