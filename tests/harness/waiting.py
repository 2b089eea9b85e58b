import inspect
import time


def wait_for(fn, timeout=60, what=""):
    """Returns the first truthy result of `fn`."""
    began = time.monotonic()
    while not (result := fn()):
        waited = time.monotonic() - began
        if waited > timeout:
            raise AssertionError(f"Waited {timeout} s for {what or _describe(fn)}; last result: {result!r}")
        time.sleep(min(0.25, 0.02 + waited / 10))
    return result


def _describe(fn):
    try:
        return inspect.getsource(fn).strip()
    except (OSError, TypeError):
        return repr(fn)
