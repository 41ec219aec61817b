"""Protobuf messages from a table of their fields, so that nothing has to be compiled."""

from collections.abc import Callable, Mapping, Sequence

from google.protobuf import descriptor_pool, message_factory, wrappers_pb2
from google.protobuf.descriptor_pb2 import DescriptorProto, FieldDescriptorProto, FileDescriptorProto
from google.protobuf.message import Message

# A field is (number, type). "[]T" is a list of T, and "{}T" a map from strings to T.
Fields = Mapping[str, tuple[int, str]]


def message_classes(
    messages: Mapping[str, Fields], enums: Mapping[str, Sequence[str]]
) -> Callable[[str], type[Message]]:
    """Returns a look-up by name. The values of each enum are numbered from 0."""

    def add_field(message: DescriptorProto, name: str, number: int, kind: str) -> None:
        field = message.field.add(name=name, number=number)
        field.label = field.LABEL_REPEATED if kind.startswith(("[]", "{}")) else field.LABEL_OPTIONAL
        element = kind.lstrip("[]{}")
        if kind.startswith("{}"):
            entry = message.nested_type.add(name=f"{name[0].upper()}{name[1:]}Entry")
            entry.options.map_entry = True
            add_field(entry, "key", 1, "string")
            add_field(entry, "value", 2, element)
            field.type, field.type_name = field.TYPE_MESSAGE, entry.name
        elif element in enums:
            field.type, field.type_name = field.TYPE_ENUM, element
        elif element in messages:
            field.type, field.type_name = field.TYPE_MESSAGE, element
        elif element in wrappers_pb2.DESCRIPTOR.message_types_by_name:
            field.type, field.type_name = field.TYPE_MESSAGE, f".google.protobuf.{element}"
        else:
            field.type = FieldDescriptorProto.Type.Value(f"TYPE_{element.upper()}")

    file = FileDescriptorProto(name="agones", syntax="proto3", dependency=[wrappers_pb2.DESCRIPTOR.name])
    for name, values in enums.items():
        enum = file.enum_type.add(name=name)
        for number, value in enumerate(values):
            enum.value.add(name=value, number=number)
    for name, fields in messages.items():
        message = file.message_type.add(name=name)
        for field, (number, kind) in fields.items():
            add_field(message, field, number, kind)
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(wrappers_pb2.DESCRIPTOR.serialized_pb)
    pool.AddSerializedFile(file.SerializeToString())
    return lambda name: message_factory.GetMessageClass(pool.FindMessageTypeByName(name))
