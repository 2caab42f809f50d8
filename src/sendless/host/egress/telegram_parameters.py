"""Read a Bot API call's parameters, which may be in the query, a form, JSON or multipart."""

import json
from typing import Any
from urllib.parse import parse_qsl

import python_multipart
from python_multipart.multipart import Field, File

from sendless.host.egress.config import MAX_REQUEST_BYTES
from sendless.host.egress.messages import Incoming

MAX_FIELDS = 100
Uploads = dict[str, tuple[str, bytes]]  # each file's name and content, by the name of its part


def read(request: Incoming) -> tuple[dict[str, Any], Uploads]:
    """Raises ValueError. Where a name comes twice, the last counts, and only that one is passed on."""
    parameters: dict[str, Any] = dict(_form(request.query))
    uploads: Uploads = {}
    content_type = request.headers.get("content-type", "")
    kind = content_type.partition(";")[0].strip().lower()
    if not request.body:
        pass
    elif kind == "application/x-www-form-urlencoded":
        parameters.update(_form(request.body.decode()))
    elif kind == "multipart/form-data":
        for part in _parts(content_type, request.body):
            name = (part.field_name or b"").decode()
            if isinstance(part, File):
                part.file_object.seek(0)
                uploads[name] = (part.file_name or b"file").decode(), part.file_object.read()
            else:
                parameters[name] = (part.value or b"").decode()
    elif isinstance(body := json.loads(request.body), dict):
        parameters.update(body)
    else:
        raise ValueError("not an object")
    return parameters, uploads


def _form(text: str) -> list[tuple[str, str]]:
    return parse_qsl(text, keep_blank_values=True, max_num_fields=MAX_FIELDS)


def _parts(content_type: str, body: bytes) -> list[Field | File]:
    parts: list[Field | File] = []

    def add(part: Field | File) -> None:
        parts.append(part)
        if len(parts) > MAX_FIELDS:
            raise ValueError("too many parts")

    headers = {"Content-Type": content_type.encode()}
    in_memory = {"MAX_MEMORY_FILE_SIZE": MAX_REQUEST_BYTES}
    parser = python_multipart.create_form_parser(headers, add, add, in_memory)
    parser.write(body)
    parser.finalize()
    return parts
