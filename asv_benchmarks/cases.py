"""The races against other libraries: what is timed, against whom, and the ratio to reach."""

from functools import partial
from typing import NamedTuple

from asv_benchmarks.entrants import PEERS, make_entrant
from asv_benchmarks.suite.common import TABLES, WARM_UP_ROWS, load_table, training_error
from cartjit.lab import make_data, time_interleaved

# A peer is timed again only while it is this close to the fastest of some case's peers,
CONTENDING_RATIO = 1.3
# and has had less than this many seconds: long runs vary little.
PATIENCE_SECONDS = 12
# Peers compile nothing, and only need to load their libraries and start their threads.
PEER_WARM_UP_ROWS = 500
# Trees for timing predictions are grown on this many rows, which fill ten levels.
PREDICT_TRAINING_ROWS = 100_000


class Workload(NamedTuple):
    task: str  # "fit", "one more tree", "predict" or "predict one row"
    size: tuple[int, int] | str  # rows and columns to generate, or the name of a real table
    depth: int | None


class Case(NamedTuple):
    workload: Workload
    splitter: str
    peers: tuple[str, ...]
    target: float  # the least ratio of the fastest peer's time to ours


class Result(NamedTuple):
    seconds: float
    leaves: int
    error: float


# YDF's booster pays heavily for each node, so only its CART learner enters for full trees.
FULL_EXACT = ("scikit-learn", "ydf", "xgboost-exact")
EXACT = (*FULL_EXACT, "ydf-boosted")
# The other exact peers use one thread, and would take minutes to lose at ten million rows.
THREADED_EXACT = ("xgboost-exact", "ydf-boosted")
BOOSTERS = ("xgboost-hist", *(name for name in PEERS if name.startswith("lightgbm")))
APPROXIMATE = (*BOOSTERS, "hist-gradient-boosting")
# XGBoost's exact method takes no categories.
TABLE_PEERS = ("scikit-learn", "ydf", "ydf-boosted")

MILLION = (1_000_000, 20)
FIT_FULL = Workload("fit", (100_000, 20), None)
FIT_1M = Workload("fit", MILLION, 10)
FIT_10M = Workload("fit", (10_000_000, 20), 10)
PREDICT_ROW = Workload("predict one row", (PREDICT_TRAINING_ROWS, 20), 10)

CASES = {
    "small": Case(Workload("fit", (1000, 10), None), "best", FULL_EXACT, 5),
    "full-100k": Case(FIT_FULL, "best", FULL_EXACT, 10),
    "sorted-1m": Case(FIT_1M, "sorted", EXACT, 8),
    "best-1m": Case(FIT_1M, "best", EXACT, 25),
    "approximate-1m": Case(FIT_1M, "best", APPROXIMATE, 3),
    "noise-1m": Case(FIT_1M, "best", EXACT, 6),
    "flights": Case(Workload("fit", "flights", 12), "best", TABLE_PEERS, 10),
    "diamonds": Case(Workload("fit", "diamonds", 12), "best", TABLE_PEERS, 10),
    "hist-1m": Case(FIT_1M, "hist", APPROXIMATE, 8),
    "more-6": Case(Workload("one more tree", MILLION, 6), "hist", BOOSTERS, 2.5),
    "more-10": Case(Workload("one more tree", MILLION, 10), "hist", BOOSTERS, 2.5),
    "predict": Case(Workload("predict", MILLION, 10), "best", ("scikit-learn", "xgboost-hist"), 3),
    "predict-row": Case(PREDICT_ROW, "best", ("scikit-learn",), 8),
    "hist-full-100k": Case(FIT_FULL, "hist", APPROXIMATE, 2),
    "sorted-10m": Case(FIT_10M, "sorted", THREADED_EXACT, 2),
    "best-10m": Case(FIT_10M, "best", THREADED_EXACT, 25),
    "approximate-10m": Case(FIT_10M, "best", APPROXIMATE, 3),
}


def kinds_for(name, kinds):
    """Return the kinds of data on which to run a case, given those asked for."""
    if name in TABLES:
        return ["real"]
    if name == "noise-1m":
        return ["noise"]
    return kinds


def race(workload, kind, splitters, fields, threads, rounds):
    """Time our splitters and each field of peers on one workload; return a Result by name."""
    X, y = load_table(workload.size) if kind == "real" else make_data(*workload.size, kind=kind)
    entrants, calls = {}, {}
    for name in dict.fromkeys([*splitters, *(peer for field in fields for peer in field)]):
        entrants[name] = make_entrant(name, workload.depth, threads)
        few = slice(PEER_WARM_UP_ROWS if name in PEERS else WARM_UP_ROWS)
        _prepare(workload.task, entrants[name], X[few], y[few])()
        if name not in PEERS and workload.task == "fit":  # Large tables can need more kernels.
            entrants[name].fit(X[: MILLION[0]], y[: MILLION[0]])
        calls[name] = _prepare(workload.task, entrants[name], X, y)

    timings = time_interleaved(calls, rounds=rounds, worth_repeating=partial(_contends, fields))

    seen = slice(PREDICT_TRAINING_ROWS if workload.task.startswith("predict") else None)
    return {
        name: Result(
            timings[name].seconds,
            entrant.n_leaves(),
            training_error(entrant.predict(X[seen]), y[seen]),
        )
        for name, entrant in entrants.items()
    }


def _prepare(task, entrant, X, y):
    """Return the call to time. Once it has run, the entrant holds the tree to report on."""
    if task == "fit":
        return partial(entrant.fit, X, y)
    if task == "one more tree":
        return entrant.fit(X, y).one_more_tree(X, y)
    entrant.fit(X[:PREDICT_TRAINING_ROWS], y[:PREDICT_TRAINING_ROWS])
    return partial(entrant.predictor(), X if task == "predict" else X[:1].copy())


def _contends(fields, name, timings):
    if name not in PEERS:
        return True
    leaders = [min(min(timings[peer].samples) for peer in f) for f in fields if name in f]
    samples = timings[name].samples
    return min(samples) <= CONTENDING_RATIO * max(leaders) and sum(samples) < PATIENCE_SECONDS
