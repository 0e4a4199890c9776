def require(holds: object, complaint: str) -> None:
    """For a configuration section's `__post_init__`: the reader adds the file and the place."""
    if not holds:
        raise ValueError(complaint)
