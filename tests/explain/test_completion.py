import subprocess

import pytest

from kubestage import cli


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("wh", "why who-can"),
        ("why --sub", "--subresource"),
        ("up --etcd-pre", "--etcd-prefix"),
        ("up --controllers b", "builtin"),
        ("status -o j", "json"),
        ("serve e", "embedded"),
        ("who-can w", "watch"),
        ("why -f ''", ""),
    ],
)
def test_bash_completes(typed, offered, capsys):
    assert cli.main(["completion", "bash"]) == 0
    words = f"COMP_WORDS=(kubestage {typed}); COMP_CWORD={len(typed.split())}"
    script = f'{capsys.readouterr().out}\n{words}; _kubestage; echo "${{COMPREPLY[@]}}"'
    assert subprocess.check_output(["bash", "-c", script], text=True).strip() == offered
