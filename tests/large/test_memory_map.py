"""A mapped file is fitted in place."""

import json
import sys

import numpy as np
import pytest

import fastlin
from tests.helpers import assert_close, output_of

CAPPED = """
    import json, re, resource, sys
    import numpy as np
    import fastlin

    X, y = (np.load(path, mmap_mode="r") for path in sys.argv[1:3])
    model = getattr(fastlin, sys.argv[3])(n_jobs=1)
    model.fit(X[:5000], y[:5000])
    used = 1024 * int(re.search(r"VmData:\\s*(\\d+)", open("/proc/self/status").read())[1])
    resource.setrlimit(resource.RLIMIT_DATA, (used + X.nbytes // 4,) * 2)
    try:
        np.empty(X.nbytes // 2, np.uint8)
    except MemoryError:
        print(json.dumps(model.fit(X, y).coef_.tolist()))
    else:
        print("null")
"""


@pytest.mark.once
@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's RLIMIT_DATA")
@pytest.mark.parametrize(
    ("name", "dtype"), [("LinearRegression", np.float64), ("LogisticRegression", np.float32)]
)
def test_a_file_four_times_the_cap(name, dtype, tmp_path):
    rng = np.random.default_rng(0)
    X = rng.random((8_000_000 // np.dtype(dtype).itemsize, 20), dtype)
    y = X[:, 0] - X[:, 1] + rng.logistic(size=len(X))
    y = y > 0 if name == "LogisticRegression" else y
    paths = tmp_path / "X.npy", tmp_path / "y.npy"
    np.save(paths[0], X)
    np.save(paths[1], y)
    found = json.loads(output_of(CAPPED, *paths, name))
    paths[0].unlink()
    if found is None:
        pytest.skip("this kernel does not enforce RLIMIT_DATA")
    assert_close(found, getattr(fastlin, name)().fit(X, y).coef_, 1e-6)
