"""Exact online kernel regression on points and curves, as scikit-learn estimators."""

from kernstream._core import VERSION, Notice, devices
from kernstream._estimator import Interval
from kernstream._regressors import OnlineFunctionalRegressor, OnlineKernelRegressor, load, merge
from kernstream._threads import follow_joblib

__all__ = [
    "Interval",
    "Notice",
    "OnlineFunctionalRegressor",
    "OnlineKernelRegressor",
    "devices",
    "load",
    "merge",
]
__version__ = VERSION

follow_joblib()
