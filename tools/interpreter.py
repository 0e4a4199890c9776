"""Prints the path of a Python of the image's version, which it fetches if need be."""

import asyncio
import re
import sys
from pathlib import Path

from kubestage.local.programs import cache_dir
from tools.programs.sources import create_environment


def image_version(checkout: Path) -> str:
    return str(re.findall(r"python:(3\.\d+)-slim", (checkout / "Dockerfile").read_text())[0])


def interpreter(version: str) -> Path:
    if version == "{}.{}".format(*sys.version_info):
        return Path(sys.executable)
    prefix = cache_dir() / "conda" / f"python-{version}"
    if not (prefix / "bin/python").exists():
        asyncio.run(create_environment(prefix, f"python {version}.*", "python-gil"))
    return prefix / "bin/python"


if __name__ == "__main__":
    print(interpreter(image_version(Path(__file__).parent.parent)))
