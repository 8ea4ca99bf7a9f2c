"""Keeps a worker of joblib's to its share of the cores."""

import multiprocessing
import os


def follow_joblib() -> None:
    """Passes on the cap that joblib sets for OpenMP, which the extension's threads do not read.

    Elsewhere that variable says little: starting a Dask cluster sets it to 1 in the caller too.
    """
    share = os.environ.get("OMP_NUM_THREADS")
    if share and multiprocessing.current_process().name.startswith("LokyProcess"):
        os.environ.setdefault("RAYON_NUM_THREADS", share)
