"""The fields of Bazel's spawn.proto that we read. Text stays bytes: paths need not be UTF-8."""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

# Each field is "name number type", and a type that ends in * repeats.
_MESSAGES = {
    "Digest": "hash 1 bytes",
    "File": "path 1 bytes, digest 2 Digest",
    "Directory": "path 1 bytes, files 2 bytes*",
    "Variable": "name 1 bytes, value 2 bytes",
    "Platform": "properties 1 Variable*",
    "Duration": "seconds 1 int64, nanos 2 int64",
    "Metrics": "total_time 1 Duration, execution_wall_time 8 Duration",
    "InputSet": "set_ids 4 int64*, input_ids 5 int64*",
    "RunfilesTree": "set_id 2 int64",
    "Output": "missing_path 4 bytes, id 5 int64",
    "Spawn": (
        "arguments 1 bytes*, variables 2 Variable*, platform 3 Platform, input_set_id 4 int64, "
        "outputs 6 Output*, target 7 bytes, mnemonic 8 bytes, status 10 bytes, "
        "cache_hit 12 bool, metrics 18 Metrics"
    ),
    "ExecLogEntry": (
        "id 1 int64, file 3 File, directory 4 Directory, input_set 6 InputSet, spawn 7 Spawn, "
        "runfiles_tree 10 RunfilesTree"
    ),
    # The older form. Its inputs are Files, parsed only the first time that each is seen.
    "SpawnExec": (
        "arguments 1 bytes*, variables 2 Variable*, platform 3 Platform, inputs 4 bytes*, "
        "listed_outputs 5 bytes*, mnemonic 10 bytes, outputs 11 bytes*, cache_hit 13 bool, "
        "status 14 bytes, walltime 17 Duration, target 18 bytes, metrics 20 Metrics"
    ),
}


def _pool() -> Any:
    kinds: Any = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="spawn.proto", syntax="proto3")
    for message_name, fields in _MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for name, number, kind in map(str.split, fields.split(",")):
            label = kinds.LABEL_REPEATED if kind.endswith("*") else kinds.LABEL_OPTIONAL
            field = message.field.add(name=name, number=int(number), label=label)
            if kind.rstrip("*") in _MESSAGES:
                field.type, field.type_name = kinds.TYPE_MESSAGE, "." + kind.rstrip("*")
            else:
                field.type = kinds.Type.Value("TYPE_" + kind.rstrip("*").upper())
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return pool


_POOL = _pool()


def message_class(name: str) -> Any:
    return message_factory.GetMessageClass(_POOL.FindMessageTypeByName(name))
