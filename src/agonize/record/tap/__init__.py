"""Recording the SDK calls of any game, from what `fixtures/game/tap.py` overhears in its Pod."""
