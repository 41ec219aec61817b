import json

from wasmtime import FuncType, Linker, Module, Store, ValType

from agonize.scenario.autoscaler import counting_module

I32, I64 = ValType.i32(), ValType.i64()


def start_plugin():
    """A function that calls `scale` as Extism would, and returns its output."""
    memory, outputs = {}, []
    store = Store()
    linker = Linker(store.engine)
    for name, signature, function in [
        ("alloc", FuncType([I64], [I64]), lambda length: 1000),
        ("store_u8", FuncType([I64, I32], []), memory.__setitem__),
        ("output_set", FuncType([I64, I64], []), lambda start, length: outputs.append(range(start, start + length))),
    ]:
        linker.define_func("extism:host/env", name, signature, function)
    scale = linker.instantiate(store, Module(store.engine, counting_module())).exports(store)["scale"]

    def call():
        memory.clear()
        assert scale(store) == 0
        return json.loads(bytes(memory[address] for address in outputs.pop()))

    return call


def test_each_instance_counts_to_three():
    for plugin in (start_plugin(), start_plugin()):
        expected = [{"response": {"scale": True, "replicas": replicas}} for replicas in (1, 2, 3, 3, 3)]
        assert [plugin() for _ in expected] == expected
