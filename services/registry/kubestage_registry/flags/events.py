from kubestage import flags

EVENT_TTL = flags.duration("event-ttl", 3600, "How long an Event is kept after its last change.")
