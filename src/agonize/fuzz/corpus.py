"""The programs whose histories showed something new, kept in a folder between runs."""

import threading
from pathlib import Path

from msgspec.structs import replace

from agonize.errors import BadInput
from agonize.files import replace_file
from agonize.program.file import Program, read_program

MOST_PROGRAMS = 5000


class Corpus:
    def __init__(self, folder: Path) -> None:
        """Reads every `*.json` there, so that a damaged one is named before a cluster starts."""
        self.folder = folder
        self.added = 0
        self._lock = threading.Lock()
        try:
            folder.mkdir(parents=True, exist_ok=True)
            files = sorted(
                each for each in folder.iterdir() if each.suffix == ".json" and not each.name.startswith(".")
            )
        except OSError as error:
            raise BadInput(f"Cannot keep a corpus in {folder}: {error.strerror}. Give --corpus a folder.") from None
        if len(files) > 2 * MOST_PROGRAMS:
            raise BadInput(f"The corpus {folder} has over {2 * MOST_PROGRAMS:,} programs. Delete some.")
        self.programs = [read_program(each, "Mend or delete it, or give --corpus another folder.") for each in files]
        self._known = {feature for each in self.programs for feature in each.showed}

    def offer(self, program: Program, features: set[str]) -> None:
        """Keep it if it showed anything that no other has. A full corpus takes no more."""
        with self._lock:
            if not (new := features - self._known) or len(self.programs) >= MOST_PROGRAMS:
                return
            self._known |= new
            earlier = next((each for each in self.programs if each.steps == program.steps), None)
            kept = replace(program, gates={}, showed=sorted([*new, *(earlier.showed if earlier else ())]))
            self.programs = [*(each for each in self.programs if each is not earlier), kept]
            self.added += not earlier
            replace_file(self.folder / f"{kept.digest}.json", kept.encoded())
