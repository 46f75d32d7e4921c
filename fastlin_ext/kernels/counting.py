"""The one pass behind every classification score."""

from fastlin_ext.primitives import Doubles, Longs, address, entry


@entry
def count_pairs(
    truth: Longs, guess: Longs, weights: Doubles, rows: int, size: int, out: Doubles, seen: Longs
) -> bool:
    """Add to the confusion matrix `out`, and mark labels as `seen`. False if out of range."""
    for i in range(rows):
        actual, predicted = truth[i], guess[i]
        if min(actual, predicted) < 0 or max(actual, predicted) >= size:
            return False
        if address(weights):
            seen[actual] = seen[predicted] = 1
            out[actual * size + predicted] += weights[i]
        else:
            out[actual * size + predicted] += 1.0
    return True
