"""The allocator's protobuf messages. Names and numbers are those of Agones's proto/allocation/allocation.proto."""

from agonize.protos import message_classes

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


_class_of = message_classes(_MESSAGES, _ENUMS)
Request, Response = _class_of("Request"), _class_of("Response")
