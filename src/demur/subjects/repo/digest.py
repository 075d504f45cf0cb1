"""The digest that tells apart two subjects which differ only in their masked secrets."""

import json
from collections.abc import Sequence
from hashlib import sha256

from demur.subjects.text.subject import Subject
from demur.system.signing import sign


def with_digest(subject: Subject, unmasked: Sequence[str]) -> Subject:
    """The subject with a digest of the texts that it was made from, if any secret in them was masked.

    It is keyed with the user's signing key, so a reader of the record cannot test guesses at a secret.
    """
    if not subject.masked:
        return subject
    # The prefix keeps a subject from being written so that its digest is the signature of something else.
    message = b"unmasked subject " + sha256(json.dumps(list(unmasked)).encode()).digest()
    return subject.model_copy(update={"unmasked_digest": sign(message)})
