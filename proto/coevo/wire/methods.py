"""The API's methods, as the .proto files declare them."""

import re
from dataclasses import dataclass
from typing import Any

from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import DecodeError, Message
from google.protobuf.message_factory import GetMessageClass

from coevo.core.errors import InvalidArgument
from coevo.v1 import assignments_pb2, backups_pb2, history_pb2, replays_pb2, runs_pb2, scores_pb2, tasks_pb2
from coevo.wire.codec import decode, encode, is_value
from coevo.wire.transport import MAX_MESSAGE_BYTES


@dataclass(frozen=True)
class Method:
    """A call whose request holds keyword arguments and whose response holds the result.

    A response that is an envelope stands for its only field, or for the tuple of its fields.
    """

    service: str
    name: str
    request: type[Message]
    response: type[Message]

    @property
    def path(self) -> str:
        return f"/{self.service}/{self.name}"

    def write_request(self, arguments: dict[str, Any]) -> bytes:
        data = encode(self.request(), arguments).SerializeToString()
        if len(data) > MAX_MESSAGE_BYTES:
            raise InvalidArgument(
                f"a request may take at most {MAX_MESSAGE_BYTES:,} bytes, not {len(data):,}"
            )
        return data

    def read_request(self, data: bytes) -> dict[str, Any]:
        try:
            arguments: dict[str, Any] = decode(self.request.FromString(data))
        except DecodeError:
            raise InvalidArgument(f"the request is not a valid {self.request.DESCRIPTOR.name}") from None
        return arguments

    def write_response(self, result: Any) -> bytes:
        if not is_value(self.response):
            names = [field.name for field in self.response.DESCRIPTOR.fields]
            result = dict(zip(names, result if len(names) > 1 else [result], strict=True))
        return encode(self.response(), result).SerializeToString()

    def read_response(self, data: bytes) -> Any:
        result = decode(self.response.FromString(data))
        if is_value(self.response):
            return result
        values = tuple(result.get(field.name) for field in self.response.DESCRIPTOR.fields)
        return values if len(values) > 1 else values[0]


def _method(declared: MethodDescriptor) -> Method:
    messages = map(GetMessageClass, (declared.input_type, declared.output_type))
    return Method(declared.containing_service.full_name, declared.name, *messages)


# Every call but the streams, by its name in Python: "get_task" for GetTask.
METHODS = {
    re.sub(r"\B(?=[A-Z])", "_", method.name).lower(): _method(method)
    for module in (tasks_pb2, scores_pb2, runs_pb2, assignments_pb2, history_pb2, replays_pb2)
    for service in module.DESCRIPTOR.services_by_name.values()
    for method in service.methods
}
BACK_UP = _method(backups_pb2.DESCRIPTOR.services_by_name["BackupService"].methods_by_name["BackUp"])
