"""The state machine as a server, with a list for its network."""

from kubestage.http2 import Limits, Machine
from kubestage.http2.sender import BYTES_PER_TURN
from tests.http2 import wire


class Serving(Machine):
    def __init__(self, streams=1000, header_bytes=64 << 10):
        self.output = bytearray()
        self.requests = {}
        super().__init__(Limits(256 << 10, streams, header_bytes))

    def write(self, head, payload=b""):
        self.output += head
        self.output += payload

    def opened(self, stream, fields):
        self.requests[stream.id] = fields

    def changed(self):
        pass

    def told_to_leave(self, last_stream):
        pass

    def greeted(self, *settings):
        self.run(wire.PREFACE + wire.settings(*settings))
        self.sent()
        return self

    def run(self, data, now=0):
        """Gives the number of turns that it took."""
        self.take_in(data, now)
        turns = 1
        while self.backlog is not None or self.allowance <= 0:
            self.allowance = BYTES_PER_TURN
            self.work(now)
            self.take_turns()
            turns += 1
        return turns

    def sent(self):
        return wire.take_frames(self.output)
