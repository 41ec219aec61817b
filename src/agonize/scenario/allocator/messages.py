"""The allocator's protobuf messages. Names and numbers are those of Agones's proto/allocation/allocation.proto."""

from google.protobuf import descriptor_pool, message_factory, wrappers_pb2
from google.protobuf.descriptor_pb2 import DescriptorProto, FieldDescriptorProto, FileDescriptorProto

# A field is (number, type). "[]T" is a list of T, and "{}T" a map from strings to T.
_MESSAGES = {
    "Request": {
        "namespace": (1, "string"),
        "multiClusterSetting": (2, "MultiCluster"),
        "requiredGameServerSelector": (3, "Selector"),
        "preferredGameServerSelectors": (4, "[]Selector"),
        "scheduling": (5, "Scheduling"),
        "metaPatch": (6, "Metadata"),
        "metadata": (7, "Metadata"),
        "gameServerSelectors": (8, "[]Selector"),
        "priorities": (9, "[]Priority"),
        "counters": (10, "{}CounterAction"),
        "lists": (11, "{}ListAction"),
    },
    "MultiCluster": {"enabled": (1, "bool"), "policySelector": (2, "PolicySelector")},
    "PolicySelector": {"matchLabels": (1, "{}string")},
    "Selector": {
        "matchLabels": (1, "{}string"),
        "gameServerState": (2, "State"),
        "counters": (4, "{}CounterFilter"),
        "lists": (5, "{}ListFilter"),
        "matchExpressions": (6, "[]Expression"),
    },
    "Expression": {"key": (1, "string"), "operator": (2, "Operator"), "values": (3, "[]string")},
    "CounterFilter": {
        "minCount": (1, "int64"),
        "maxCount": (2, "int64"),
        "minAvailable": (3, "int64"),
        "maxAvailable": (4, "int64"),
    },
    "ListFilter": {"containsValue": (1, "string"), "minAvailable": (2, "int64"), "maxAvailable": (3, "int64")},
    "Priority": {"type": (1, "PriorityType"), "key": (2, "string"), "order": (3, "Order")},
    "CounterAction": {"action": (1, "StringValue"), "amount": (2, "Int64Value"), "capacity": (3, "Int64Value")},
    "ListAction": {"addValues": (1, "[]string"), "capacity": (2, "Int64Value"), "deleteValues": (3, "[]string")},
    "Metadata": {"labels": (1, "{}string"), "annotations": (2, "{}string")},
    "Response": {
        "gameServerName": (2, "string"),
        "ports": (3, "[]Port"),
        "address": (4, "string"),
        "nodeName": (5, "string"),
        "source": (6, "string"),
        "metadata": (7, "Metadata"),
        "addresses": (8, "[]Address"),
        "counters": (9, "{}CounterStatus"),
        "lists": (10, "{}ListStatus"),
    },
    "Port": {"name": (1, "string"), "port": (2, "int32")},
    "Address": {"type": (1, "string"), "address": (2, "string")},
    "CounterStatus": {"count": (1, "Int64Value"), "capacity": (2, "Int64Value")},
    "ListStatus": {"values": (1, "[]string"), "capacity": (2, "Int64Value")},
}
# Each is numbered from 0.
_ENUMS = {
    "Scheduling": ("Packed", "Distributed"),
    "State": ("READY", "ALLOCATED"),
    "Operator": ("In", "NotIn", "Exists", "DoesNotExist"),
    "PriorityType": ("Counter", "List"),
    "Order": ("Ascending", "Descending"),
}


def _add_field(message: DescriptorProto, name: str, number: int, kind: str) -> None:
    field = message.field.add(name=name, number=number)
    field.label = field.LABEL_REPEATED if kind.startswith(("[]", "{}")) else field.LABEL_OPTIONAL
    element = kind.lstrip("[]{}")
    if kind.startswith("{}"):
        entry = message.nested_type.add(name=f"{name[0].upper()}{name[1:]}Entry")
        entry.options.map_entry = True
        _add_field(entry, "key", 1, "string")
        _add_field(entry, "value", 2, element)
        field.type, field.type_name = field.TYPE_MESSAGE, entry.name
    elif element in _ENUMS:
        field.type, field.type_name = field.TYPE_ENUM, element
    elif element in _MESSAGES:
        field.type, field.type_name = field.TYPE_MESSAGE, element
    elif element in wrappers_pb2.DESCRIPTOR.message_types_by_name:
        field.type, field.type_name = field.TYPE_MESSAGE, f".google.protobuf.{element}"
    else:
        field.type = FieldDescriptorProto.Type.Value(f"TYPE_{element.upper()}")


def _build_pool() -> descriptor_pool.DescriptorPool:
    file = FileDescriptorProto(name="allocator", syntax="proto3", dependency=[wrappers_pb2.DESCRIPTOR.name])
    for name, values in _ENUMS.items():
        enum = file.enum_type.add(name=name)
        for number, value in enumerate(values):
            enum.value.add(name=value, number=number)
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for field, (number, kind) in fields.items():
            _add_field(message, field, number, kind)
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(wrappers_pb2.DESCRIPTOR.serialized_pb)
    pool.AddSerializedFile(file.SerializeToString())
    return pool


_POOL = _build_pool()
Request = message_factory.GetMessageClass(_POOL.FindMessageTypeByName("Request"))
Response = message_factory.GetMessageClass(_POOL.FindMessageTypeByName("Response"))
