"""What pods may ask for."""

from kubestage import flags

ALLOW_PRIVILEGED = flags.boolean(
    "allow-privileged", False, "Accept privileged containers, and Windows host processes."
)
