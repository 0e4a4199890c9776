"""A block that Go would pass over is not trusted."""

import pytest
from joserfc.jwk import ECKey

from kubestage_authn.jwt import read_keys


@pytest.mark.parametrize("mark", [b" ", b"# "])
@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_a_key_whose_first_line_is_set_aside_verifies_no_token(tmp_path, mark, line_end):
    retired, current = (ECKey.generate_key().as_pem(private=False) for _ in range(2))
    text = b"\xef\xbb\xbf" + current + mark + retired
    (tmp_path / "keys").write_bytes(text.replace(b"\n", line_end))
    assert [key.as_pem() for key in read_keys(str(tmp_path / "keys"))] == [current]
