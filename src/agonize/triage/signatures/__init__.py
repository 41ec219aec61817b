"""A signature is the hash of a failure's short, masked reason, so it depends on no other failure."""

import hashlib
from functools import lru_cache

from agonize.triage.signatures.hints import near_matches

__all__ = ["VERSION", "near_matches", "signature_of"]

# Raise it with any change that words a reason differently.
VERSION = 1


@lru_cache(maxsize=4096)
def signature_of(reason: str) -> str:
    return hashlib.sha256(f"{VERSION} {reason}".encode(errors="backslashreplace")).hexdigest()[:12]
