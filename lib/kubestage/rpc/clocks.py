"""Reads a server's clock from the stamps on its messages."""

# Two hosts' clocks drift apart by less than this share.
_DRIFT = 1e-4


class PeerClock:
    """The message that came fastest shows how the clocks differ. Any other lay unread a while."""

    def __init__(self) -> None:
        self.offset: float | None = None
        """To add to a time of the server's."""
        self._last_read = 0.0

    def arrival(self, sent_at: float, read_at: float) -> float:
        """When a message could have been read. `sent_at` is 0 if it has no stamp."""
        if not sent_at:
            return read_at
        offset = read_at - sent_at
        if self.offset is not None:
            offset = min(offset, self.offset + _DRIFT * (read_at - self._last_read))
        self.offset, self._last_read = offset, read_at
        return sent_at + offset
