"""Just enough of the protobuf encoding. A message is a dict from field number to value."""


def encode(message):
    """Values are integers, text, bytes, messages, or lists of those. None is left out."""
    out = b""
    for number, values in message.items():
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, int):
                out += _varint(number << 3) + _varint(value)
            elif value is not None:
                body = encode(value) if isinstance(value, dict) else value.encode() if isinstance(value, str) else value
                out += _varint(number << 3 | 2) + _varint(len(body)) + body
    return out


class Message:
    """A received message. No request that the provider reads has a repeated field."""

    def __init__(self, data):
        self._fields, rest = {}, iter(data)
        while (key := _read_varint(rest)) is not None:
            assert key & 7 in (0, 2), f"unexpected wire type in field {key >> 3}"
            value = _read_varint(rest)
            self._fields[key >> 3] = bytes(next(rest) for _ in range(value)) if key & 7 else value

    def number(self, field):
        return self._fields.get(field, 0)

    def bytes(self, field):
        return self._fields.get(field, b"")

    def text(self, field):
        return self.bytes(field).decode()

    def message(self, field):
        return Message(self.bytes(field))


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _read_varint(rest):
    number = 0
    for place, byte in enumerate(rest):
        number |= (byte & 127) << 7 * place
        if byte < 128:
            return number
    return None
