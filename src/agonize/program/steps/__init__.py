"""The kinds of step. `docs/reference/programs.md` lists them."""
