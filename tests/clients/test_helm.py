from tests.clients.helm import assert_helm_works


def test_install_upgrade_rollback_and_uninstall(kubestage, tmp_path):
    assert_helm_works(kubestage, tmp_path)
