"""Static tokens, from a CSV file."""

import csv
import io
import logging
from collections.abc import Sequence

from kubestage import configfile
from kubestage.requiring import require
from kubestage_authn.callers import Caller, authenticated

log = logging.getLogger(__name__)


def _check(token: str, name: str, cells: list[str]) -> None:
    """A title, a total or a misread row would otherwise be a credential that anyone can guess."""
    require(name, "the second column, the user's name, is empty")
    require(not any("\n" in cell for cell in cells), "a quoted value runs past its line")
    # Commas among the groups can make three columns of a row that has another separator.
    separated = "\t" in token or token.count(";") >= 3
    require(not separated, "expected token,user,uid with commas, not semicolons or tabs")


class TokenFile:
    def __init__(self, path: str) -> None:
        self.callers: dict[str, Caller] = {}
        lines = (f"{line.strip()}\n" for line in io.StringIO(configfile.read_text(path)))
        rows = csv.reader(lines, skipinitialspace=True, strict=True)
        try:
            for row in rows:
                cells = [cell.strip() for cell in row]
                if any(cells):
                    self._add(cells, f"{path}: line {rows.line_num}")
        except (csv.Error, ValueError) as error:
            raise configfile.ConfigError(path, str(error), f"line {rows.line_num}") from None

    def _add(self, cells: list[str], place: str) -> None:
        if len(cells) < 3:
            raise ValueError(f"expected token,user,uid with commas, found {len(cells)} columns")
        token, name, uid, *rest = cells
        if not token:
            log.warning("%s: the token is empty, so the row is left out", place)
            return
        if token.lower() == "token" and name.lower().startswith(("user", "name")):
            log.warning("%s: the row names the columns, so it is left out", place)
            return
        _check(token, name, cells)
        if token in self.callers:
            log.warning("%s: the token is on an earlier line too; this one counts", place)
        if any(rest[1:]):
            log.warning('%s: only the fourth column names groups; write "a,b" for several', place)
        groups = filter(None, map(str.strip, "".join(rest[:1]).split(",")))
        self.callers[token] = Caller(authenticated(name, uid, groups), "token file")

    async def __call__(self, token: str, audiences: Sequence[str]) -> Caller | None:
        return self.callers.get(token)
