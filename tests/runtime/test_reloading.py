"""Files that change while a stage runs."""

import pytest

from kubestage import configfile
from kubestage.flags import FlagError
from kubestage.pki.authority import Authority, Identity
from kubestage.reloading import Loaded
from kubestage.rpc.credentials import Credentials


def test_the_last_good_value_stays_and_each_fault_is_logged_once(tmp_path, caplog):
    (file := tmp_path / "a.yaml").write_text("a: 1")
    loaded = Loaded("the old file", [file], lambda: configfile.load(file))
    first = loaded.value
    assert loaded.refresh() is first
    for spoil in (lambda: file.write_text("a: ["), file.unlink):
        spoil()
        assert loaded.refresh() is loaded.refresh() is first
    broken, missing = caplog.messages
    assert broken.startswith(f"keeping the old file: {file}: yaml: line")
    assert missing == f"keeping the old file: {file}: No such file or directory"
    file.write_text("a: 2")
    assert loaded.refresh() == {"a": 2}


def test_a_change_that_waits_for_another_file_is_tried_again(tmp_path):
    (pointer := tmp_path / "pointer").write_text("one")
    (tmp_path / "one").write_text("1")
    loaded = Loaded("it", [pointer], lambda: configfile.load(tmp_path / pointer.read_text()))
    pointer.write_text("two")
    assert loaded.refresh() == 1
    (tmp_path / "two").write_text("2")
    assert loaded.refresh() == 2


def test_a_stage_takes_a_new_certificate_only_with_its_key(tmp_path):
    authority = Authority.create("stages")
    authority.write(tmp_path / "ca")
    old, new = (authority.issue(Identity("authz")) for _ in range(2))
    certificate, key = old.write(tmp_path / "tls")
    credentials = Credentials(tmp_path)
    key.write_bytes(new.key_pem)
    assert credentials.current().key == old.key_pem
    certificate.write_bytes(new.certificate_pem)
    assert credentials.current().key == new.key_pem
    (tmp_path / "ca.crt").write_bytes(b"")
    assert credentials.current().authorities == authority.certificate_pem


def test_a_file_that_is_wrong_at_start_is_refused(tmp_path):
    with pytest.raises(FlagError, match="absent: No such file"):
        Loaded("it", [tmp_path / "absent"], lambda: configfile.load(tmp_path / "absent"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le"])
@pytest.mark.parametrize("text", ["", "é,ü\r\n", "名前\n"])
def test_a_file_with_a_byte_order_mark_is_read(tmp_path, encoding, text):
    (file := tmp_path / "saved").write_bytes(f"\ufeff{text}".encode(encoding))
    assert configfile.read_text(file) == text.replace("\r", "")


def test_a_file_in_a_code_page_is_refused(tmp_path):
    (file := tmp_path / "saved").write_bytes("name: é".encode("cp1252"))
    with pytest.raises(FlagError, match="byte 6 is not UTF-8"):
        configfile.read_text(file)
