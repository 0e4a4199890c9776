import time


def eventually(check, *, timeout=60.0, interval=0.05, what=None):
    """Call `check` until it returns something true without failing an assertion; return that."""
    deadline = time.monotonic() + timeout
    while True:
        failure = None
        try:
            if result := check():
                return result
        except AssertionError as error:
            failure = error
        if time.monotonic() > deadline:
            raise AssertionError(f"{what or check} did not hold in {timeout:.0f} s") from failure
        time.sleep(interval)
