"""Server-side apply, and the record of who owns which field that every write keeps."""

from kubestage.managedfields.configuration import merge_configuration
from kubestage.managedfields.entries import only_times_differ, valid_entries
from kubestage.managedfields.manager import FieldManager
from kubestage.managedfields.scale import merge_scale_entries, scale_entries

__all__ = [
    "FieldManager",
    "merge_configuration",
    "merge_scale_entries",
    "only_times_differ",
    "scale_entries",
    "valid_entries",
]
