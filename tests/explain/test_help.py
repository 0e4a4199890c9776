import re

import pytest

from kubestage import cli
from kubestage.flags import stage_flags, stage_packages


@pytest.mark.parametrize("stage", stage_packages())
def test_a_default_in_the_help_can_be_typed_back(stage, capsys):
    assert cli.main(["serve", stage, "--help"]) == 0
    shown = dict(re.findall(r"--(\S+)  \(default: (.*)\)", capsys.readouterr().out))
    flags = {name: flag for name, flag in stage_flags(stage).items() if flag.default}
    read = {name: flags[name].read([text]) for name, text in shown.items()}
    assert read == {name: flag.default for name, flag in flags.items()}
