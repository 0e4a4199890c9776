"""Becomes a container's process: launch.py SETTINGS COMMAND..."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

settings, command = json.loads(sys.argv[1]), sys.argv[2:]
if settings["network"]:
    os.setns(os.open(settings["network"], os.O_RDONLY))
os.unshare(os.CLONE_NEWNS | os.CLONE_NEWUTS)
subprocess.run(["mount", "--make-rslave", "/"], check=True)
if settings["hostname"]:
    socket.sethostname(settings["hostname"])
for target, source, read_only in sorted(settings["mounts"]):
    if Path(source).is_dir():
        Path(target).mkdir(parents=True, exist_ok=True)
    elif not Path(target).exists():
        Path(target).touch()
    subprocess.run(["mount", "-o", "bind,ro" if read_only else "bind", source, target], check=True)
os.chdir(settings["directory"])
os.setgroups(settings["groups"])
os.setgid(settings["group"])
os.setuid(settings["user"])
os.execvpe(command[0], command, settings["environment"])
