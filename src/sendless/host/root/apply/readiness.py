"""Whether a service that does not tell systemd when it is ready answers a call."""

from contextlib import suppress

from sendless.host.renderer.client import Renderer, RendererUnavailable, RenderFailed

RENDERER_SCHEME = "renderer:"  # A ready URL of this kind gives the path of the renderer's socket.


def answers(ready_url: str | None) -> bool:
    if ready_url is None:
        return True
    if ready_url.startswith(RENDERER_SCHEME):
        return renderer_answers(ready_url.removeprefix(RENDERER_SCHEME))
    import urllib.request  # slow to import, and only a gateway needs it
    from http.client import HTTPException

    with suppress(OSError, HTTPException):
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(ready_url, timeout=30).close()
        return True
    return False


def renderer_answers(socket: str) -> bool:
    """Its unit is active as soon as its program starts, so only a call shows that it works."""
    with suppress(RendererUnavailable, RenderFailed):
        return bool(Renderer(socket).call(dict[str, bool], "prove", b""))
    return False
