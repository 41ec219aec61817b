"""Every failure's unmasked lines are kept, as their difference from the first with that signature."""

import sqlite3
import zlib

_RAW = -zlib.MAX_WBITS
_MEMORY_LEVEL = 4  # setting up the default's tables takes longer than packing an excerpt


def pack(excerpt: bytes, first: bytes) -> bytes:
    packer = zlib.compressobj(wbits=_RAW, memLevel=_MEMORY_LEVEL, zdict=first)
    return packer.compress(excerpt) + packer.flush()


def unpack(packed: bytes, first: bytes) -> str:
    return zlib.decompressobj(_RAW, first).decompress(packed).decode()


def excerpt_of(database: sqlite3.Connection, attempt: int) -> str:
    query = """SELECT excerpt, first_excerpt FROM attempts JOIN signatures ON signatures.id = attempts.signature
        WHERE attempts.id = ?"""
    return unpack(*database.execute(query, [attempt]).fetchone())
