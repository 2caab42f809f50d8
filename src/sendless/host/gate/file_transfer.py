"""How files pass between a gate and its agent: through two folders, or over HTTPS to another machine."""

from sendless.host.common.refusal import Refusal
from sendless.host.gate import config as remote
from sendless.host.gate import files
from sendless.host.gate.config import GateConfig
from sendless.host.gate.staging import LINK_SECONDS, UPLOAD_SECONDS, Staging
from sendless.host.mail.sanitize import clean_line

# The shell's own printf and curl's stdin keep the token out of every process's arguments.
CURL = (
    f"printf 'Authorization: Bearer %s' \"${remote.TOKEN_VARIABLE}\" | "
    f'CURL_CA_BUNDLE="${remote.CERTIFICATE_VARIABLE}" curl -sSg --fail-with-body -H @-'
)


def how_to_attach(config: GateConfig) -> str:
    if not config.remote:
        return f"To attach a file, first put it in {config.outbox}, then give its name in `attachments`."
    return (
        f"To attach a file, first upload it: `{CURL} -T FILE '{config.remote.url}{remote.UPLOADS_PATH}/'`. "
        f'Then give the answer\'s "attachment" in `attachments`, within {UPLOAD_SECONDS // 3600} hours.'
    )


def how_to_collect(config: GateConfig) -> str:
    if not config.remote:
        return (
            "It is saved in your downloads folder, and you get its path. "
            "Old downloads are cleared to make room, so copy what you want to keep."
        )
    return (
        f"You get a url that works once, within {LINK_SECONDS // 60} minutes, and only with your token: "
        f"`{CURL} -o FILE URL`. If the download fails, call this again for a new one."
    )


def attached(config: GateConfig, name: str, limit: int) -> bytes:
    """The bytes of a file that the agent has named in `attachments`."""
    if not config.remote:
        return files.read_outbox(config.outbox, name, limit)
    if (data := Staging(config.state).staged(name)) is None:
        raise Refusal(f'"{clean_line(name)}" is no upload of yours, or has expired. {how_to_attach(config)}')
    if len(data) > limit:
        raise files.too_large(name)
    return data


def hand_over(config: GateConfig, name: str, data: bytes) -> dict[str, object]:
    """Put a file where the agent can get it, and say where that is."""
    if not config.remote:
        return {"path": str(files.save_download(config.downloads, name, data))}
    url = f"{config.remote.url}{remote.DOWNLOADS_PATH}/{Staging(config.state).offer(data)}"
    return {"url": url, "expires_in_seconds": LINK_SECONDS}
