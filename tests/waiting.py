import time


def wait_for(condition, timeout_s=30):
    """Return the condition's first true value."""
    give_up_at_s = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < give_up_at_s, "waited in vain"
        time.sleep(0.01)
    return value
