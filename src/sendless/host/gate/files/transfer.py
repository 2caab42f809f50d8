"""Moves files to and from the agent: through two folders if it is local, and over HTTPS if it is remote."""

from sendless.host.common.refusal import Refusal
from sendless.host.gate import config as remote
from sendless.host.gate.config import GateConfig
from sendless.host.gate.files import local
from sendless.host.gate.files.staging import LINK_SECONDS, UPLOAD_SECONDS, Staging
from sendless.host.mail.sanitize import clean_line

# The shell's own printf and curl's stdin keep the token out of every process's arguments.
CURL = (
    f"printf 'Authorization: Bearer %s' \"${remote.TOKEN_VARIABLE}\" | "
    f'CURL_CA_BUNDLE="${remote.CERTIFICATE_VARIABLE}" curl -sSg --fail-with-body -H @-'
)


def attach_instructions(config: GateConfig) -> str:
    if not config.remote:
        return f"To attach a file, first put it in {config.outbox}, then give its name in `attachments`."
    return (
        f"To attach a file, first upload it: `{CURL} -T FILE '{config.remote.url}{remote.UPLOADS_PATH}/'`. "
        f'Then give the answer\'s "attachment" in `attachments`, within {UPLOAD_SECONDS // 3600} hours.'
    )


def download_instructions(config: GateConfig) -> str:
    if not config.remote:
        return (
            "It is saved in your downloads folder, and you get its path. "
            "Old downloads are cleared to make room, so copy what you want to keep."
        )
    return (
        f"You get a url that works once, within {LINK_SECONDS // 60} minutes, and only with your token: "
        f"`{CURL} -o FILE URL`. If the download fails, call this again for a new one."
    )


def read_from_agent(config: GateConfig, name: str, limit: int) -> bytes:
    """The bytes of a file that the agent has named in `attachments`."""
    if not config.remote:
        return local.read_outbox(config.outbox, name, limit)
    if (data := Staging(config.state).read_upload(name)) is None:
        raise Refusal(
            f'"{clean_line(name)}" is no upload of yours, or has expired. {attach_instructions(config)}'
        )
    if len(data) > limit:
        raise local.too_large(name)
    return data


def save_for_agent(config: GateConfig, name: str, data: bytes) -> dict[str, object]:
    """Returns the fields of an answer that tell the agent where to get the file."""
    if not config.remote:
        return {"path": str(local.save_download(config.downloads, name, data))}
    url = f"{config.remote.url}{remote.DOWNLOADS_PATH}/{Staging(config.state).create_link(data)}"
    return {"url": url, "expires_in_seconds": LINK_SECONDS}
