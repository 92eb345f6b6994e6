import numpy as np
import pytest

from topicflow_kernels import random, simd
from topicflow_kernels.jit import jit


@jit
def apply_float_operations(x, y, out):
    a, b = simd.load(x, 0), simd.load(y, 1)
    simd.store(out, (0, 0), simd.fma(a, 2, b) - 1 / b)
    simd.store(out, (1, 0), simd.where((a > b) & (a <= 0.9), simd.sqrt(a), 0))
    simd.store(out, (2, 0), simd.prefix_sum(simd.minimum(a, b)))
    low, high = simd.split_halves(simd.maximum(a, b))
    simd.store(out, (3, 0), simd.concatenate(high, low))
    return (
        simd.sum_lanes(a),
        simd.max_lanes(a),
        a[3],
        simd.count_true(a > b),
        simd.count_trailing_zeros(simd.bitmask(a > b)),
    )


@jit
def apply_permutations(square, indices, out):
    columns = simd.load_columns(square, 0, 8)
    for column in range(8):
        simd.store(out, 8 * column, columns[column])
    simd.store(out, 64, simd.gather(square, simd.load(indices, 0)))
    simd.store(out, 80, simd.gather_indirect(square, indices, 0))
    simd.store(out, 96, (simd.convert(simd.load(indices, 0), np.int32) - 40 >> 1) + simd.lane_indices())


@jit
def fill_uniform_scalar(key, out):
    for i in range(len(out)):
        out[i] = random.draw_uniform(key, i)


def test_arithmetic_and_reductions_agree_with_numpy():
    x, y = np.random.default_rng(0).random((2, 17), np.float32)
    a, b, out = x[:16], y[1:], simd.aligned_zeros((4, 16), np.float32)
    assert apply_float_operations(x, y, out) == pytest.approx((a.sum(), a.max(), a[3], (a > b).sum(), np.argmax(a > b)))
    masked = np.where((a > b) & (a <= 0.9), np.sqrt(a), 0)
    expected = [2 * a + b - 1 / b, masked, np.minimum(a, b).cumsum(), np.roll(np.maximum(a, b), 8)]
    np.testing.assert_allclose(out, expected, atol=1e-5)
    assert out.ctypes.data % 64 == 0


def test_permutations_agree_with_numpy():
    square, indices = np.arange(64, dtype=np.int32) ** 2, np.arange(61, 0, -4, dtype=np.uint16)
    apply_permutations(square, indices, out := np.zeros(112, np.int32))
    shifted = (indices.astype(int) - 40 >> 1) + np.arange(16)
    assert out.tolist() == [*square.reshape(8, 8).T.ravel(), *square[indices], *square[indices], *shifted]


@pytest.mark.parametrize("fill", [fill_uniform_scalar, random.fill_uniform])
def test_random_streams_are_uniform_and_independent(fill):
    first_stream, second_stream = np.ones((2, 1 << 18), np.float32)
    fill(random.make_key(0, "a"), first_stream)
    fill(random.make_key(0, "b"), second_stream)
    assert 0 <= first_stream.min() <= first_stream.max() < 1
    for x, y in (
        (first_stream, second_stream),
        (first_stream[::2], first_stream[1::2]),
        (first_stream[:-16], first_stream[16:]),
    ):
        histogram = np.histogram2d(x, y, 32, [[0, 1], [0, 1]])[0]
        assert (
            850 < ((histogram - histogram.mean()) ** 2 / histogram.mean()).sum() < 1200
        )  # chi-squared, 1,023 degrees of freedom
