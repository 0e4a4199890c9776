import json
from dataclasses import dataclass
from functools import cached_property

import httpx
import yaml


@dataclass
class Reply:
    code: int
    headers: httpx.Headers
    content: bytes

    @property
    def text(self):
        return self.content.decode(errors="replace")

    @cached_property
    def body(self):
        """Parsed if it is JSON or YAML, a str if it is text, else bytes."""
        media_type = self.headers.get("content-type", "").partition(";")[0]
        if self.content and media_type.endswith("json"):
            return json.loads(self.content)
        if media_type.endswith("yaml"):
            return yaml.safe_load(self.content)
        return self.text if media_type.startswith("text/") else self.content

    @property
    def warnings(self):
        values = self.headers.get_list("warning")
        return [json.loads(value.split(" ", 2)[2], strict=False) for value in values]

    def ok(self):
        """The body, after asserting success."""
        assert 200 <= self.code < 300, f"{self.code}: {self.text}"
        return self.body
