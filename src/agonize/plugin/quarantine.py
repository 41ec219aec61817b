"""Tests whose failures are known, and for a while do not fail the run."""

import datetime
import tomllib
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from agonize.cluster.errors import BadInput

USUAL_FILE = Path("quarantine.toml")
_SIZE_LIMIT = 2**20

_Words = Annotated[str, Meta(pattern=r"\S")]


class Entry(Struct, frozen=True, forbid_unknown_fields=True):
    id: _Words
    reason: _Words
    until: datetime.date  # its last day

    @property
    def expired(self) -> bool:
        return self.until < datetime.date.today()

    def covers(self, test: str) -> bool:
        return self.id.strip() in (test, test.partition("[")[0])


class Quarantine(Struct, frozen=True, forbid_unknown_fields=True):
    test: tuple[Entry, ...] = ()

    @classmethod
    def read(cls, named: str | None) -> "Quarantine":
        if named is None and not USUAL_FILE.exists():
            return cls()
        file = Path(named or USUAL_FILE)
        try:
            if not file.is_file() or file.stat().st_size > _SIZE_LIMIT:
                raise ValueError(f"there is no such file of up to {_SIZE_LIMIT >> 20} MiB")
            return msgspec.convert(tomllib.loads(file.read_text(encoding="utf-8-sig")), cls)
        except (OSError, ValueError, RecursionError, msgspec.ValidationError) as error:
            raise BadInput(
                f"Cannot read the quarantine {file}: {str(error).replace('$.', '')}. "
                "It is TOML in UTF-8, and each [[test]] has an id, a reason, and a date such as until = 2027-01-31."
            ) from None

    def entry_for(self, test: str) -> Entry | None:
        return max((entry for entry in self.test if entry.covers(test)), key=lambda entry: entry.until, default=None)
