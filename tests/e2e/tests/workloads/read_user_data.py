"""Reads user data in base64 as a node would, and prints what it holds as JSON."""

import base64
import email
import json
import sys

import tomllib
import yaml


def read(raw: bytes) -> object:
    """The parts of a MIME document, or the tables of a TOML one."""
    if raw.startswith(b"#"):
        return tomllib.loads(raw.decode())
    message = email.message_from_bytes(raw)
    parts: list[object] = []
    for part in message.walk():
        if part.defects:
            sys.exit(f"the MIME document has defects: {part.defects}")
        body = part.get_payload(decode=True)
        if isinstance(body, bytes):
            kind = part.get_content_type()
            parts.append(
                [kind, yaml.safe_load(body) if kind == "application/node.eks.aws" else body.decode()]
            )
    return parts


print(json.dumps([read(base64.b64decode(encoded)) for encoded in sys.argv[1:]]))
