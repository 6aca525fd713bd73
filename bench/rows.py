"""The rows of the benchmark: what each one runs, on which peers, and what bobbin aims for."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

# Each peer's program is bench_NAME; it is missing when the package named here is.
PEERS = {
    "mutex": "",
    "two_lock": "",
    "serial": "",
    "asio": "libasio-dev",
    "dotnet": "dotnet-sdk",
    "glib": "libglib2.0-dev",
    "libdispatch": "libdispatch",
    "libuv": "libuv1-dev",
    "moodycamel": "libconcurrentqueue-dev",
    "openmp": "the compiler's OpenMP",
    "pthreadpool": "libpthreadpool-dev",
    "rayon": "cargo and librust-rayon-dev",
    "taskflow": "taskflow 4",
    "tbb": "tbb-devel",
}
HIGHER_IS_BETTER = {"percent_of_ideal", "tasks_per_s"}
UNITS = {
    "added_ns": "ns",
    "allocations": "",
    "bytes": "B",
    "cpu_ns": "ns",
    "cpu_us_per_task": "us",
    "kept_percent": "%",
    "peak_mib": "MiB",
    "percent_of_ideal": "%",
    "start_mean_us": "us",
    "start_p50_us": "us",
    "start_p99_us": "us",
    "tasks_per_s": "/s",
    "threads": "",
    "wake_ups": "",
}
SWEEP_NS = (10, 30, 100, 300, 1_000, 3_000, 10_000, 100_000, 1_000_000)
SWEEP_PERCENT = 80


@dataclass(frozen=True)
class Run:
    """One start of a peer's program. Zero is the default size or number of workers."""

    workload: str
    size: int = 0
    workers: int = 0
    one_core: bool = False
    beside_busy_process: bool = False


@dataclass(frozen=True)
class Target:
    """A bound on the speed-up over the rival, or on bobbin's own figure."""

    text: str
    on_ratio: bool
    low: float = -math.inf
    high: float = math.inf


def faster(times: float) -> Target:
    return Target(f"{times:g}x", True, low=times)


def within(times: float) -> Target:
    return Target(f"within {times:g}x", True, low=1 / times)


def at_least(value: float) -> Target:
    return Target(f">= {value:g}", False, low=value)


def at_most(value: float) -> Target:
    return Target(f"<= {value:g}", False, high=value)


@dataclass(frozen=True)
class Row:
    name: str
    runs: tuple[Run, ...]
    metric: str
    unit: str
    higher_is_better: bool
    peers: tuple[str, ...]
    target: Target | None
    rival: str = ""  # The peer that the target names; by default, the best one.
    subject: str = "bobbin"
    subject_workload: str = ""  # If bobbin runs another workload than the peers do.
    combine: Callable[[Sequence[float]], float] = lambda medians: medians[0]

    @property
    def workload(self) -> str:
        return self.subject_workload or self.runs[0].workload

    def runs_of(self, peer: str) -> tuple[Run, ...]:
        if peer == self.subject and self.subject_workload:
            return tuple(replace(run, workload=self.subject_workload) for run in self.runs)
        return self.runs


def row(name: str, run: Run | str, metric: str, peers: str, target: Target | None = None, rival: str = "") -> Row:
    runs = (Run(run) if isinstance(run, str) else run,)
    unit = UNITS.get(metric, metric)
    return Row(name, runs, metric, unit, metric in HIGHER_IS_BETTER, tuple(peers.split()), target, rival)


POSTERS = "mutex glib moodycamel tbb taskflow libdispatch dotnet"
FUTURES = "mutex moodycamel tbb taskflow libdispatch dotnet"
FORKERS = "rayon tbb taskflow openmp"
LOOPERS = "serial pthreadpool openmp tbb rayon libdispatch"
LADDER = "mutex two_lock moodycamel"


def target_rows() -> list[Row]:
    trees = ("coarse_balanced", "coarse_chain_left", "coarse_chain_right", "tree_search")
    wakers = f"{POSTERS} libuv"
    return [
        row("post, 1 producer", "post_1", "ns", f"{POSTERS} two_lock libuv rayon", faster(4)),
        row("post, 32 producers", "post_32", "ns", f"{POSTERS} two_lock", faster(3)),
        row("post from tasks", "post_tasks", "ns", f"{POSTERS} rayon", faster(3)),
        # Past 64 queued tasks a thread, GCC's OpenMP does not queue a task but calls it, which a post may never do.
        row("post from tasks, against inlined OpenMP tasks", "post_tasks", "ns", "openmp"),
        row("futures, empty", "futures_empty", "ns", FUTURES, faster(2.5)),
        row("futures, small", "futures_small", "ns", FUTURES, faster(2)),
        row("round trip", "round_trip", "ns", FUTURES, faster(2)),
        row("graph", "graph", "ns", "taskflow tbb", faster(3)),
        row("join, a fork", "join", "ns", FORKERS, faster(3)),
        replace(row("self-tuning join, fib(35)", "join", "ms", FORKERS, faster(9)), subject_workload="join_tuned"),
        *(row(tree.replace("_", " "), tree, "percent_of_ideal", "tbb openmp", at_least(90)) for tree in trees),
        row("small loop", "loop_small", "ns", LOOPERS, within(1.3), "serial"),
        row("larger loop", "loop_large", "ns", LOOPERS, faster(1)),
        row("sort", "sort", "ms", "tbb", faster(1.2)),
        row("sort, against qsort", "sort", "ms", "serial", faster(2.5)),
        row("wake, median start", "wake", "start_p50_us", wakers, within(1.2), "mutex"),
        row("wake, CPU a task", "wake", "cpu_us_per_task", wakers, within(1.2), "mutex"),
        # Every fixed pool takes the same time here, so the mutex pool stands for them all.
        row("blocking", "blocking", "ms", "libdispatch dotnet mutex", faster(25)),
        row("convoy", "convoy", "ms", "mutex", within(1.1)),
        row("convoy, threads", "convoy", "threads", "", at_most(32)),
        row("mixed, p99 start", "mixed", "start_p99_us", "mutex tbb libdispatch dotnet", faster(200)),
        row("urgent, p99 start", "urgent", "start_p99_us", "libdispatch tbb", within(2), "libdispatch"),
    ]


def memory_rows() -> list[Row]:
    peers = "mutex moodycamel tbb libdispatch"
    return [
        row("a queued post", "memory_post", "bytes", peers, at_most(24)),
        row("a task with a handle", "memory_handle", "bytes", "taskflow", at_most(128)),
        row("allocations in 500,000 posts", "steady_post", "allocations", "", at_most(0)),
        row("allocations in 500,000 handles", "steady_handle", "allocations", "", at_most(0)),
        row("wake-ups in an idle second", "idle", "wake_ups", "", at_most(0)),
        row("a burst's memory kept after the keep-alive", "memory_returned", "kept_percent", "", at_most(2)),
    ]


def scenario_rows() -> list[Row]:
    metrics = {
        "total time": "ms",
        "throughput": "tasks_per_s",
        "mean start": "start_mean_us",
        "p99 start": "start_p99_us",
        "CPU a task": "cpu_us_per_task",
        "peak memory": "peak_mib",
    }
    rows = [
        row(f"{scenario}, {title}", f"scenario_{scenario}", metric, f"{LADDER} tbb libdispatch dotnet")
        for scenario in ("compute", "io", "both", "burst")
        for title, metric in metrics.items()
    ]
    fixed = row("burst, mean start against fixed pools", "scenario_burst", "start_mean_us", LADDER, faster(20))
    return [*rows, fixed]


def sized(title: str, workload: str, sizes: Sequence[int], metric: str, peers: str, target: Target) -> list[Row]:
    return [row(title.format(f"{size:,}"), Run(workload, size), metric, peers, target) for size in sizes]


def algorithm_rows() -> list[Row]:
    return [
        *sized("reduce of {}", "reduce", (1_000, 100_000, 10_000_000), "ns", "tbb", faster(1)),
        *sized("scan of {}", "scan", (1_000, 100_000, 10_000_000), "ns", "tbb", faster(1)),
        *sized("pipeline of {} light items", "pipeline_light", (16, 50_000), "ns", "tbb", faster(1)),
        *sized("pipeline of {} heavy items", "pipeline_heavy", (16, 2_000), "ns", "tbb", faster(1)),
    ]


def feature_rows() -> list[Row]:
    aim, tasks = faster(2), (16, 100_000)
    return [
        *sized("group of {}", "group", tasks, "ns", "tbb libdispatch", aim),
        *sized("{} children", "children", tasks, "ns", "tbb libdispatch", aim),
        *sized("{} tasks at three priorities", "priorities", tasks, "ns", "tbb libdispatch", aim),
        *sized("serial queues: {}", "serial_queues", (1, 10_000), "ns", "libdispatch asio", aim),
        *sized("{} timers that fire, CPU", "timers_fire", (16, 50_000), "cpu_ns", "libdispatch asio", aim),
        *sized("{} timers, cancelled", "timers_cancel", (16, 50_000), "ns", "libdispatch asio", aim),
        *sized("group of {}, cancelled", "cancel", tasks, "ns", "tbb", aim),
        *sized("manual queue of {}", "manual_queue", tasks, "ns", "asio", aim),
        *sized("create and destroy a pool of {}", "life_cycle", (2, 64), "us", "asio taskflow", aim),
        row("tracing, added to a task", "tracing", "added_ns", ""),
    ]


def cpp_rows() -> list[Row]:
    aim = faster(2)
    rows = [
        row("post, 1 producer", "post_1", "ns", "moodycamel tbb taskflow asio", aim),
        row("post from tasks", "post_tasks", "ns", "tbb taskflow", aim),
        *sized("{} futures", "futures_empty", (16,), "ns", "tbb taskflow", aim),
        row("100,000 futures", "futures_empty", "ns", "tbb taskflow", aim),
        *sized("group of {}", "group", (16, 100_000), "ns", "tbb", aim),
        row("join, a fork", "join", "ns", "tbb taskflow", aim),
        row("small loop", "loop_small", "ns", "tbb", aim),
        row("larger loop", "loop_large", "ns", "tbb", faster(1)),
        *sized("reduce of {}", "reduce", (1_000, 10_000_000), "ns", "tbb", faster(1)),
    ]
    return [replace(each, subject="bobbin_cpp") for each in rows]


def shortest_efficient_task(percents: Sequence[float]) -> float:
    """Where the sweep first reaches SWEEP_PERCENT, interpolated on a logarithmic scale."""
    for i, percent in enumerate(percents):
        if percent < SWEEP_PERCENT:
            continue
        if i == 0:
            return SWEEP_NS[0]
        share = (SWEEP_PERCENT - percents[i - 1]) / (percent - percents[i - 1])
        return SWEEP_NS[i - 1] * math.pow(SWEEP_NS[i] / SWEEP_NS[i - 1], share)
    return math.inf


def sweep_rows() -> list[Row]:
    peers = "mutex moodycamel tbb taskflow libdispatch"
    points = [row(f"tasks of {ns:,} ns", Run("sweep", ns), "percent_of_ideal", peers) for ns in SWEEP_NS]
    shortest = replace(
        row(f"shortest task at {SWEEP_PERCENT}% of ideal", "sweep", "percent_of_ideal", peers, faster(4)),
        runs=tuple(point.runs[0] for point in points),
        unit="ns",
        higher_is_better=False,
        combine=shortest_efficient_task,
    )
    return [*points, shortest]


def condition_rows() -> list[Row]:
    conditions = {
        "8 workers": Run("", workers=8),
        "64 workers": Run("", workers=64),
        "one core": Run("", one_core=True),
        "busy neighbour": Run("", beside_busy_process=True),
    }
    workloads = {
        "post": ("post_1", 500_000, "moodycamel tbb"),
        "post from tasks": ("post_tasks", 0, "tbb"),
        "futures": ("futures_empty", 0, "tbb"),
        "round trip": ("round_trip", 0, "mutex"),
        "join": ("join", 32, "rayon"),
        "larger loop": ("loop_large", 0, "tbb openmp"),
    }
    rows = [
        row(f"{condition}, {title}", replace(run, workload=workload, size=size), "ns", peers, faster(1))
        for condition, run in conditions.items()
        for title, (workload, size, peers) in workloads.items()
    ]
    slowdowns = [
        replace(
            row(f"{title}, slowed by a busy neighbour", workload, "ns", "pthreadpool openmp tbb", at_most(3)),
            runs=(Run(workload, beside_busy_process=True), Run(workload)),
            unit="x",
            combine=lambda medians: medians[0] / medians[1],
        )
        for title, workload in (("small loop", "loop_small"), ("larger loop", "loop_large"))
    ]
    return rows + slowdowns


SECTIONS = {
    "targets": target_rows(),
    "memory": memory_rows(),
    "scenarios": scenario_rows(),
    "algorithms": algorithm_rows(),
    "features": feature_rows(),
    "cpp": cpp_rows(),
    "sweep": sweep_rows(),
    "conditions": condition_rows(),
}
