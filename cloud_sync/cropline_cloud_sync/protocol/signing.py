"""Whatever the server sends is signed with Ed25519, together with its topic.

So a message for one station is worthless at another, and the broker needs no trust.
"""

import json
from base64 import b64decode, b64encode

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from cropline_cloud_sync.protocol import FORMAT
from cropline_models.errors import InputError


class Forged(ValueError):
    """The signature is not the server's."""


def public_text(key: Ed25519PrivateKey) -> str:
    return b64encode(key.public_key().public_bytes_raw()).decode()


def parse_public_key(text: str) -> Ed25519PublicKey:
    try:
        return Ed25519PublicKey.from_public_bytes(b64decode(text, validate=True))
    except ValueError:
        raise InputError("this is not a server's key. Copy it from `cropline enrol`.") from None


def seal(key: Ed25519PrivateKey, topic: str, body: str) -> bytes:
    signature = b64encode(key.sign(_signed_bytes(topic, body))).decode()
    return json.dumps({"format": FORMAT, "body": body, "signature": signature}).encode()


def unseal(key: Ed25519PublicKey | None, topic: str, payload: bytes) -> str:
    """Return the body, or raise `ValueError`. With no key, the signature is not checked."""
    try:
        envelope = json.loads(payload)
        body, signature = envelope["body"], b64decode(envelope["signature"])
        if envelope["format"] != FORMAT or not isinstance(body, str):
            raise ValueError("not a message of this format")
        if key:
            key.verify(signature, _signed_bytes(topic, body))
    except (KeyError, TypeError, RecursionError) as error:
        raise ValueError("not a signed message") from error
    except InvalidSignature:
        raise Forged from None
    return body


def _signed_bytes(topic: str, body: str) -> bytes:
    return f"{FORMAT}\0{topic}\0{body}".encode()
