"""The masked outcomes of a case, and how two of them are shown to differ."""

import difflib
from itertools import zip_longest

import yaml


class Transcript(list):
    def __init__(self, server_name):
        super().__init__()
        self.server_name = server_name

    def __repr__(self):
        return f"<{len(self)} replies of {self.server_name}>"

    def explain(self, other):
        lines = [f"{self.server_name} (-) differs from {other.server_name} (+)"]
        for number, (ours, theirs) in enumerate(zip_longest(self, other), 1):
            if ours != theirs:
                lines.append(f"reply {number}, to {(ours or theirs)['request']}:")
                diff = difflib.unified_diff(_lines(ours), _lines(theirs), lineterm="", n=4)
                lines += list(diff)[2:80]
        return lines


def _lines(outcome):
    return yaml.dump(outcome, width=200).splitlines()
