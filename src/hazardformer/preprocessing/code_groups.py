"""Learning what codes mean from the records alone: codes that the same people have form a group.

This is regularised spectral clustering (Qin and Rohe 2013) of the codes' co-occurrence. It uses no
outcomes, which are too few to teach the meaning of thousands of codes.
"""

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse.linalg import LinearOperator, eigsh

from hazardformer.preprocessing.history import History

NO_GROUP = -1
MOST_GROUPS = 100  # each adds predictors, and so time
_FEWEST_CODES = 50  # fewer can each have summaries of their own
_FEWEST_MEMBERS = 2
_REGULARISATION = 0.25  # of the mean degree, added to each, so that rare codes make no dimensions
_LARGEST_DISTANCE = 0.7  # the mean cosine distance at which two groups still merge
_MOST_CLUSTERED = 2_000  # the commonest codes; the memory of clustering grows as their square
_TOLERANCE = 1e-6  # of the eigenvalues
_TINY = 1e-12


def group_codes(history: History) -> np.ndarray:
    """Return each code's group, numbered from the commonest. Measurements have `NO_GROUP`."""
    groups = np.full(len(history.codes), NO_GROUP)
    measured = len(history.measurements.columns)
    has_code = history.codes_of_people()[:, measured:]
    if has_code.shape[1] <= _FEWEST_CODES or has_code.sum(1).max(initial=0) < _FEWEST_MEMBERS:
        return groups
    vectors = _embedded(has_code)
    if vectors.shape[1]:
        groups[measured:] = _clustered(vectors, has_code.sum(0))
    return groups


def _embedded(has_code: sparse.csr_array) -> np.ndarray:
    """Return a unit vector for each code, in the dimensions that stand out from chance.

    Chance is the same log with its codes shuffled among people, as in parallel analysis (Horn
    1965). The first dimension only tells how common a code is.
    """
    codes = np.random.default_rng(0).permutation(has_code.indices)
    shuffled = sparse.csr_array((has_code.data, codes, has_code.indptr), has_code.shape, copy=True)
    shuffled.sum_duplicates()
    chance = _spectrum(shuffled.sign(), 2)[0][1]
    values, vectors = _spectrum(has_code, min(MOST_GROUPS, has_code.shape[1] // 2))
    kept = np.flatnonzero(values > max(chance, 0))[1:]
    return _unit(vectors[:, kept] * values[kept])


def _spectrum(has_code: sparse.csr_array, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the largest eigenvalues of the normalised co-occurrence, and their vectors.

    Each of a person's codes divides a weight of 1 among their other codes, so that people with
    long records do not decide everything. The matrix itself is never formed.
    """
    others = has_code.sum(1) - 1
    weight = np.divide(1, others, np.zeros(len(others)), where=others > 0)
    by_code = has_code.T
    with_itself = by_code @ weight
    degree = by_code @ (weight * others)
    scale = 1 / np.sqrt(degree + _REGULARISATION * degree.mean() + _TINY)

    def product(vector: np.ndarray) -> np.ndarray:
        scaled = scale * vector.ravel()
        return scale * (by_code @ (weight * (has_code @ scaled)) - with_itself * scaled)

    matrix = LinearOperator((len(scale), len(scale)), product, dtype=float)
    start = np.random.default_rng(0).uniform(size=len(scale))
    values, vectors = eigsh(matrix, count, which="LA", tol=_TOLERANCE, v0=start)
    return values[::-1], vectors[:, ::-1]


def _clustered(vectors: np.ndarray, people: np.ndarray) -> np.ndarray:
    """Cluster the commonest codes by average linkage, and give each code the nearest centre."""
    has_vector = vectors.any(1)
    common = np.argsort(-people * has_vector, kind="stable")[
        : min(has_vector.sum(), _MOST_CLUSTERED)
    ]
    cluster = fcluster(linkage(vectors[common], "average", "cosine"), _LARGEST_DISTANCE, "distance")
    centres = np.zeros((cluster.max() + 1, vectors.shape[1]))
    np.add.at(centres, cluster, vectors[common] * people[common, None])
    largest = np.argsort(-np.bincount(cluster, people[common]), kind="stable")
    centres = _unit(centres[largest[: min(cluster.max(), MOST_GROUPS)]])
    nearest = (vectors[has_vector] @ centres.T).argmax(1)
    groups = np.full(len(vectors), NO_GROUP)
    groups[has_vector] = np.unique(nearest, return_inverse=True)[1]
    return groups


def _unit(vectors: np.ndarray) -> np.ndarray:
    length = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.divide(vectors, length, np.zeros_like(vectors), where=length > _TOLERANCE)
