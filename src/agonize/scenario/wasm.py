"""The Wasm autoscaler that scenarios give to Agones."""

from agonize.shipped import FIXTURES


def counting_module() -> bytes:
    """A module whose function `scale` asks for 1 replica, then 2, then 3 for as long as its state lasts."""
    from wasmtime import wat2wasm  # loads a large native library, which few tests need

    return bytes(wat2wasm((FIXTURES / "autoscaler" / "counting.wat").read_text()))
