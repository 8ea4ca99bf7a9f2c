"""Learning and experiments on many machines. It needs the extra `kernstream[dask]`.

Everything here is a graph of pure tasks on Dask's current scheduler, which reruns those of a lost
worker. The result does not depend on where, or how often, a task ran.

Each worker takes the GPU that KERNSTREAM_ADAPTER names in its environment, or else the fastest.
"""

from copy import deepcopy
from typing import Any

import dask.array
import numpy as np
from dask.delayed import delayed

from kernstream._regressors import Estimator, merge
from kernstream._types import Data, Record
from kernstream.lab import Study

__all__ = ["fit", "run"]

#: The rows that are tuned on, unless the estimator's `warm_up` gives their number.
_TUNING_ROWS = 4000


def fit(
    estimator: Estimator,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    shards: int | None = None,
) -> Estimator:
    """Learn a Dask array or DataFrame in one pass, and return the merged estimator.

    Consecutive partitions form shards, by default one each, which are learned side by side with
    the same scaling, kernel and schedule. A fitted `estimator` gives its own, and what it had
    learned is left out; any other is tuned on the first rows of the first partition. `y` and
    `sample_weight` must be partitioned as `X` is.
    """
    inputs = _partitions(X, "X")
    weights = (
        [None] * len(inputs) if sample_weight is None else _partitions(sample_weight, "weights")
    )
    columns = [inputs, _partitions(y, "y"), weights]
    if any(len(column) != len(inputs) for column in columns):
        raise ValueError(f"y and sample_weight must have the {len(inputs)} partitions that X has")
    if shards is not None and shards < 1:
        raise ValueError(f"shards: must be at least 1, not {shards}")
    batches = list(zip(*columns, strict=True))
    groups = np.array_split(range(len(batches)), min(shards or len(batches), len(batches)))

    start = delayed(_prepare)(delayed(estimator, traverse=False), *batches[0], len(groups[0]))
    learners = []
    for group in groups:
        learner = start
        for index in group:
            learner = delayed(_learn)(learner, *batches[index])
        learners.append(learner)
    merged: Estimator = delayed(_merge)(learners).compute()
    return merged


def run(study: Study, *, shares: int) -> Record:
    """Run a study with its replicates cut into this many tasks, and return its report."""
    shared = delayed(study, traverse=False)
    runs = [delayed(Study.simulate)(shared, share) for share in study.shares(shares)]
    report: Record = delayed(Study.report)(shared, runs).compute()
    return report


def _partitions(collection: Any, name: str) -> list[Any]:
    if isinstance(collection, dask.array.Array):
        whole_rows = collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
        return list(whole_rows.to_delayed().ravel())
    if not hasattr(collection, "to_delayed"):
        raise TypeError(
            f"{name} must be a Dask array or DataFrame, not {type(collection).__name__}"
        )
    return list(collection.to_delayed())


def _prepare(
    estimator: Estimator, X: Any, y: Data, sample_weight: Data | None, partitions: int
) -> Estimator:
    if estimator.__sklearn_is_fitted__():
        return estimator.unlearned()
    count = estimator.warm_up or _TUNING_ROWS
    rows = len(X) * partitions
    X, y, sample_weight = (_head(part, count) for part in (X, y, sample_weight))
    return estimator._tuned_for_stream(X, y, sample_weight, rows)


def _head(part: Any, count: int) -> Any:
    return None if part is None else getattr(part, "iloc", part)[:count]


def _learn(learner: Estimator, X: Any, y: Data, sample_weight: Data | None) -> Estimator:
    # Other tasks, and this one if it is rerun, need the learner as it was.
    return deepcopy(learner).partial_fit(X, y, sample_weight) if len(X) else learner


def _merge(learners: list[Estimator]) -> Estimator:
    first = learners[0]
    landmarks = first.chosen_["landmarks"]
    return merge(learners, first.chosen_["budget"] if landmarks is None else len(landmarks))
