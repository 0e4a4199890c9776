"""Who waits for room and who is cut off, on a clock that the test turns."""

import random

from kubestage_gateway.room.ledger import STALL_SECONDS, Claim, Ledger, Limits

LIMITS = Limits(connection=4, user=8, total=20, allowance=2)


def ask(ledger, user, connection, size=1):
    claim = Claim(user, (user, connection), size)
    if not ledger.take(claim):
        ledger.wait(claim, lambda: None)
    return claim


def admitted(claims):
    return [claim for claim in claims if claim.admit is None]


def stall(ledger, claims, since=0):
    ledger.slow |= dict.fromkeys(admitted(claims), since)


def test_a_connection_waits_for_its_own_replies_in_order():
    ledger = Ledger(LIMITS)
    claims = [ask(ledger, "a", 1) for _ in range(6)]
    assert admitted(claims) == claims[:4]
    assert admitted([ask(ledger, "a", 2)])
    ledger.leave(claims[0])
    late = ask(ledger, "a", 1)
    ledger.admit_waiting()
    assert admitted([*claims, late]) == claims[:5]


def test_a_users_connections_are_bounded_together_and_a_fresh_one_gets_by():
    ledger = Ledger(LIMITS)
    for connection in range(3):
        [ask(ledger, "a", connection) for _ in range(9)]
    assert ledger.held == LIMITS.user + 1
    assert len(admitted([ask(ledger, "a", n) for n in range(3, 99)])) == LIMITS.user - 1


def test_a_user_who_holds_little_never_waits_for_others():
    ledger = Ledger(LIMITS)
    for user in "abcde":
        [ask(ledger, user, n) for n in range(20)]
    assert ledger.held == LIMITS.total + 3 * LIMITS.allowance
    assert admitted([ask(ledger, "light", 1)])


def test_a_stalled_reply_is_cut_only_when_its_room_is_wanted():
    ledger = Ledger(LIMITS)
    claims = [ask(ledger, "a", 1) for _ in range(4)]
    stall(ledger, claims[1:], 1)
    stall(ledger, claims[:1], 0)
    assert list(ledger.victims(3600)) == []
    waiting = ask(ledger, "a", 1)
    assert list(ledger.victims(STALL_SECONDS - 1)) == []
    assert list(ledger.victims(3600)) == claims[:1]
    ledger.admit_waiting()
    assert admitted([waiting])


def test_the_largest_user_loses_first_and_at_once_if_memory_overflows():
    ledger = Ledger(LIMITS)
    small, large = ask(ledger, "small", 1, 5), [ask(ledger, "large", n) for n in range(4)]
    for claim in large:
        ledger.resize(claim, 12)
    stall(ledger, [small, *large])
    assert list(ledger.victims(0)) == large[:2]
    assert list(ledger.victims(STALL_SECONDS)) == large[2:]
    assert ledger.held == 5


def test_in_any_order_no_byte_is_lost_and_nobody_waits_for_nothing():
    chance, ledger, claims = random.Random(3), Ledger(LIMITS), []
    for _ in range(3000):
        if claims and chance.random() < 0.49:
            ledger.leave(claims.pop(chance.randrange(len(claims))))
            ledger.admit_waiting()
        else:
            claims.append(
                ask(ledger, chance.choice("abc"), chance.randrange(4), 1 + len(claims) % 3)
            )
        assert ledger.held == sum(claim.size for claim in admitted(claims))
        assert set(ledger.waiting) <= {claim.user for claim in admitted(claims)}
    for claim in claims:
        ledger.leave(claim)
    assert vars(ledger) == vars(Ledger(LIMITS))
