"""kubestage completion"""

import argparse
import importlib
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import redirect_stdout, suppress

from kubestage.cli import COMMANDS, sentence
from kubestage.explain.questions import METHODS, UNREQUESTED_VERBS
from kubestage.flags import stage_flags, stage_packages
from kubestage.local import EMBEDDED

_SHELLS = ("bash", "zsh")
_VERBS = (*METHODS, *UNREQUESTED_VERBS)
_SCRIPT = """\
_kubestage() {{
  local offered
  case "$COMP_CWORD:${{COMP_WORDS[1]}}:${{COMP_WORDS[COMP_CWORD-1]}}" in
    1:*) offered="{commands}" ;;
{cases}
  esac
  # Flags are offered only after a dash, so that file names complete too.
  local word typed="${{COMP_WORDS[COMP_CWORD]}}"
  COMPREPLY=()
  for word in $(echo "$offered"); do
    [[ $word == "$typed"* && ( $word != -* || $typed == -* ) ]] && COMPREPLY+=("$word")
  done
  return 0
}}
complete -o default -F _kubestage kubestage"""


def _help(command: str) -> str:
    """Words are read from here, so that a new flag completes without being listed twice."""
    module = importlib.import_module(f"kubestage.cli.{command.replace('-', '_')}")
    with redirect_stdout(io.StringIO()) as shown, suppress(SystemExit):
        module.main(["--help"])
    return shown.getvalue()


def _cases(command: str) -> Iterator[str]:
    shown, stages = _help(command), stage_packages()
    for flag, choices in sorted(set(re.findall(r"(-[a-z-]+) \{([a-z,]+)\}", shown))):
        yield f'    *:{command}:{flag}) offered="{choices.replace(",", " ")}" ;;'
    flags = set(re.findall(r"--[a-z][a-z-]+", shown))
    if command in ("up", "serve"):
        flags |= {f"--{name}" for stage in stages for name in stage_flags(stage)}
    first = {
        "serve": [*stages, EMBEDDED],
        "scale": [*stages],
        "why": (*_VERBS, "stuck"),
        "who-can": _VERBS,
        "completion": _SHELLS,
    }
    if command in first:
        yield f'    2:{command}:*) offered="{" ".join([*first[command], *sorted(flags)])}" ;;'
    yield f'    *:{command}:*) offered="{" ".join(sorted(flags))}" ;;'


def main(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="kubestage completion",
        description=sentence("completion"),
        epilog='Put this in the shell\'s start-up file: eval "$(kubestage completion bash)"',
    )
    parser.add_argument("shell", choices=_SHELLS, help="the shell that will read the script")
    if parser.parse_args(argv).shell == "zsh":
        print("autoload -U +X compinit bashcompinit && compinit && bashcompinit")
    cases = (case for command in COMMANDS for case in _cases(command))
    print(_SCRIPT.format(commands=" ".join(COMMANDS), cases="\n".join(cases)))
    return 0
