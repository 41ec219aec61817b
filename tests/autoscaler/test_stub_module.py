import json

import pytest
from wasmtime import FuncType, Linker, Module, Store, Trap, ValType

from agonize.scenario.autoscaler import stub_module

I32, I64 = ValType.i32(), ValType.i64()
REQUEST = {"name": "tier", "status": {"readyReplicas": 5, "replicas": 2}, "labels": {"tiers": "9", "tier": "4"}}


class Plugin:
    """As much of Extism's host as the module uses."""

    def __init__(self, **config):
        self.blocks, self.config, self.input, self.output = [b""], config, b"", b""
        self.store = Store()
        linker = Linker(self.store.engine)
        for name, takes, gives, function in [
            ("alloc", [I64], [I64], lambda length: self.put(bytes(length))),
            ("length", [I64], [I64], lambda address: len(self.blocks[address >> 16])),
            ("load_u8", [I64], [I32], lambda address: self.blocks[address >> 16][address & 0xFFFF]),
            ("store_u8", [I64, I32], [], self.store_byte),
            ("input_length", [], [I64], lambda: len(self.input)),
            ("input_load_u8", [I64], [I32], lambda index: self.input[index]),
            ("config_get", [I64], [I64], self.config_value),
            ("output_set", [I64, I64], [], lambda at, length: setattr(self, "output", self.blocks[at >> 16][:length])),
        ]:
            linker.define_func("extism:host/env", name, FuncType(takes, gives), function)
        self.exports = linker.instantiate(self.store, Module(self.store.engine, stub_module())).exports(self.store)

    def put(self, content):
        self.blocks.append(bytearray(content))
        return len(self.blocks) - 1 << 16

    def store_byte(self, address, byte):
        self.blocks[address >> 16][address & 0xFFFF] = byte

    def config_value(self, key):
        value = self.config.get(self.blocks[key >> 16].decode())
        return self.put(value.encode()) if value else 0

    def call(self, function):
        self.input = json.dumps({"request": REQUEST}, separators=(",", ":")).encode()
        assert self.exports[function](self.store) == 0
        return json.loads(self.output)["response"]


def test_each_instance_counts_to_three():
    for plugin in (Plugin(), Plugin()):
        expected = [{"scale": True, "replicas": replicas} for replicas in (1, 2, 3, 3, 3)]
        assert [plugin.call("scale") for _ in expected] == expected


@pytest.mark.parametrize(("field", "replicas"), [("replicas", 2), ("readyReplicas", 5), ("tier", 4)])
def test_lookup_answers_with_the_field_that_its_config_names(field, replicas):
    assert Plugin(field=field).call("lookup") == {"scale": True, "replicas": replicas}


@pytest.mark.parametrize("config", [{}, {"field": "absent"}])
def test_lookup_fails_without_that_field(config):
    with pytest.raises(Trap):
        Plugin(**config).call("lookup")


def test_hold_declines_to_scale():
    assert Plugin().call("hold") == {"scale": False, "replicas": 7}
