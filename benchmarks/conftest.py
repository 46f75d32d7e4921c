import pytest

MEDIANS = {}


@pytest.fixture
def medians():
    """Seconds by job and engine, for the closing table."""
    return MEDIANS


@pytest.hookimpl(wrapper=True)
def pytest_terminal_summary(terminalreporter):
    result = yield
    complete = {job: times for job, times in MEDIANS.items() if "loop" in times}
    if complete:
        engines = ["numpy", "numba", "cython"]
        terminalreporter.section("speed-up over the plain loop")
        terminalreporter.line(f"{'job':18}{'loop, ms':>10}" + "".join(f"{e:>10}" for e in engines))
        for job, times in complete.items():
            gains = [f"{times['loop'] / times[e]:,.0f}x" if e in times else "-" for e in engines]
            row = f"{job:18}{1e3 * times['loop']:10,.0f}" + "".join(f"{g:>10}" for g in gains)
            terminalreporter.line(row)
    return result
