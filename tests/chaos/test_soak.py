from tests.chaos.soak import MEBIBYTE, keeps_growing


def test_a_leak_is_told_from_a_cache_that_fills():
    assert keeps_growing([80 * MEBIBYTE + n * 50_000 for n in range(120)])
    assert not keeps_growing([(80 + min(n, 50)) * MEBIBYTE for n in range(120)])
