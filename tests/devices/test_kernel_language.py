"""A kernel means the same on every device: each rule of the language, against NumPy."""

from concurrent.futures import ThreadPoolExecutor
from math import exp, log, sqrt

import numpy as np
import pytest

from deglare.gpu.device import TILE_HEIGHT, TILE_WIDTH, Tiles
from deglare.gpu.language import atomic_add, atomic_max, atomic_min, inline, kernel, sweep

TENTH = 0.1
BELOW = -3
TABLE = (1, 2, 3)


def computed(device, function, *arguments, shape, dtype=np.float32, over=None):
    """`function(y, x, *arguments, out)` at each position of `out`, which starts as zeros."""
    out = device.zeros(shape, dtype)
    arguments = [device.upload(a) if isinstance(a, np.ndarray) else a for a in arguments]
    device.run(function, over or shape[:2], *arguments, out)
    return device.download(out)[0]


@kernel()
def equals_a_tenth(y, x, given, stored, out):
    out[y, x, 0] = stored[0] == 0.1
    out[y, x, 1] = stored[0] == TENTH
    out[y, x, 2] = stored[0] == given
    out[y, x, 3] = stored[0] == (x + 1) / (x + 10)


@pytest.mark.parametrize("given", [0.1, np.float64(0.1), np.float32(0.1)])
def test_literals_constants_arguments_and_quotients_are_float32(device, given):
    """A float64 tenth equals no float32."""
    stored = np.float32([0.1])
    assert computed(device, equals_a_tenth, given, stored, shape=(1, 1, 4), dtype=bool).all()


@kernel()
def integer_arithmetic(y, x, divisor, out):
    n = x - 20
    out[y, x, 0] = n // divisor
    out[y, x, 1] = n % divisor
    out[y, x, 2] = int(float(n) * 0.3)
    out[y, x, 3] = min(max(n, BELOW), 9, divisor) - BELOW
    out[y, x, 4] = abs(n) + (n >> 1) + (n & 6)
    out[y, x, 5] = -5 < n <= 5 and n != 0


@pytest.mark.parametrize("divisor", [7, np.int64(7), np.uint8(7)])
def test_integers_follow_python(device, divisor):
    found = computed(device, integer_arithmetic, divisor, shape=(1, 41, 6), dtype=np.int32)
    n = np.arange(-20, 21)
    expected = (
        *divmod(n, 7),
        np.trunc(n * 0.3),
        np.clip(n, BELOW, 7) - BELOW,
        abs(n) + (n >> 1) + (n & 6),
        (n > -5) & (n <= 5) & (n != 0),
    )
    np.testing.assert_array_equal(found[0].T, expected)


@kernel()
def adds_elements(y, x, values, out):
    total = values[0] + values[1]
    out[y, x] = total


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_a_sum_of_narrow_elements_does_not_wrap(device, dtype):
    top = np.iinfo(dtype).max
    values = np.array([top, top], dtype)
    assert computed(device, adds_elements, values, shape=(1, 1), dtype=np.int32) == 2 * top


@inline
def swapped(pair):
    return pair[1], pair[0]


@kernel()
def stores(y, x, out):
    pair = 7, 9
    if x > 0:
        pair = swapped(pair)
    out[y, x, 0], out[y, x, 1] = pair if y == 0 else (1, 2)
    out[y, x, 2] = 200
    out[y, x, 2] += x


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.int32, np.float32])
def test_ints_and_tuples_are_stored_in_any_array(device, dtype):
    assert computed(device, stores, shape=(2, 2, 3), dtype=dtype).tolist() == [
        [[7, 9, 200], [9, 7, 201]],
        [[1, 2, 200], [1, 2, 201]],
    ]


@kernel()
def awkward_names(y, x, double, out):
    """Keywords of C, and the names in CuPy's templates and in the generated entry points."""
    signed, in1, height, active = 1, 20, 300, 4000
    out[y, x] = in1 + signed + height + active + double


def test_a_variable_may_have_any_name(device):
    assert computed(device, awkward_names, 50_000, shape=(1, 1), dtype=np.int32) == 54_321


@kernel()
def functions(y, x, values, out):
    out[y, x, 0] = exp(-values[x])
    out[y, x, 1] = log(values[x])
    out[y, x, 2] = sqrt(values[x])
    out[y, x, 3] = abs(1.0 - values[x])


def test_functions_are_accurate(device):
    values = np.geomspace(1e-6, 60, 500, dtype=np.float32)
    found = computed(device, functions, values, shape=(1, 500, 4))[0].T
    exact = values.astype(float)
    expected = np.exp(-exact), np.log(exact), np.sqrt(exact), np.abs(1 - exact)
    np.testing.assert_allclose(found, expected, rtol=1e-5)


@kernel(cost=1000)  # enough to wake the CPU's threads on a small grid
def window_moments(y, x, plane, out):
    total, moment = 0.0, 0.0
    for k in sweep(y % 4):
        total += plane[y, x + k]
        moment += float(k) * plane[y, x + k]
    out[y, x] = total + 100.0 * moment


def window_moments_of(device, *, seed, width):
    plane = np.random.default_rng(seed).integers(0, 9, (50, width + 3)).astype(np.float32)
    expected = np.zeros((50, width))
    for y, k in np.ndindex(50, 3):
        expected[y] += (k < y % 4) * (1 + 100 * k) * plane[y, k : k + width]
    return computed(device, window_moments, plane, shape=(50, width)), expected


@pytest.mark.parametrize("width", [1, 255, 256, 257, 600])
def test_a_sweep_is_a_loop(device, width):
    np.testing.assert_array_equal(*window_moments_of(device, seed=0, width=width))


def test_launches_from_many_threads_keep_apart(device):
    with ThreadPoolExecutor(8) as pool:
        runs = pool.map(lambda seed: window_moments_of(device, seed=seed, width=300), range(64))
        for found, expected in runs:
            np.testing.assert_array_equal(found, expected)


@kernel(cost=1000)
def tallies(y, x, out):
    atomic_add(out, 0, 3)
    atomic_max(out, 1, y * x)
    atomic_min(out, 2, -y - x)


def test_atomics_lose_nothing(device):
    found = computed(device, tallies, shape=(3,), dtype=np.int32, over=(1001, 501))
    assert found.tolist() == [3 * 1001 * 501, 1000 * 500, -1500]


@kernel(cost=1000)
def visit(y, x, out):
    out[y, x] += 1


@pytest.mark.parametrize(
    "shape",
    [
        (1, 1),
        (TILE_HEIGHT - 1, TILE_WIDTH + 1),
        (TILE_HEIGHT, TILE_WIDTH),
        (5 * TILE_HEIGHT + 1, 3 * TILE_WIDTH - 1),
        (65_536 * TILE_HEIGHT + 1, 1),  # more blocks than a CUDA grid's y allows
    ],
)
def test_each_position_runs_once(device, shape):
    assert (computed(device, visit, shape=shape, dtype=np.uint8) == 1).all()


@pytest.mark.parametrize("over", [(0, 0), (0, 5), (5, 0)])
def test_an_empty_grid_runs_nothing(device, over):
    assert not computed(device, visit, shape=(5, 5), dtype=np.uint8, over=over).any()


@pytest.mark.parametrize("share", [0, 0.4, 1])
def test_only_active_tiles_run(device, share):
    shape = 6 * TILE_HEIGHT - 3, 40 * TILE_WIDTH - 5
    active = (np.random.default_rng(0).random((6, 40)) < share).astype(np.uint8)
    over = Tiles(shape, device.upload(active))
    expected = np.kron(active, np.ones((TILE_HEIGHT, TILE_WIDTH)))[: shape[0], : shape[1]]
    assert np.array_equal(computed(device, visit, shape=shape, dtype=np.uint8, over=over), expected)


@kernel()
def looks_up(y, x, out):
    out[y, x] = TABLE[x]


def test_a_name_outside_the_language_is_refused(device):
    with pytest.raises(TypeError, match="looks_up uses TABLE"):
        computed(device, looks_up, shape=(1, 3))
