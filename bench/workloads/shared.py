"""What every peer is measured on."""

import math
import time
from collections.abc import Mapping

from bench.figures import Figures, sleep_until, spread, timed
from bench.peers import Peer
from bench.sink import Sink, open_sink

# Within the year that a cron line can reach.
FAR_S = 180 * 86400
# Long enough for the threads that served the start to end.
SETTLE_S = 12
IDLE_S = 15
# How long after a crash a peer may still repeat a job that had timed out.
REPEATS_WITHIN_S = 15
FAULTS = {"lost", "doubled", "second_runs", "changed_ids", "unsuccessful"}


def store_far(peer: Peer, count: int, prefix: str) -> list[float]:
    first = int(time.time()) + FAR_S
    return timed(lambda index: peer.create(f"{prefix}-{index}", first + index), count)


def store_burst(peer: Peer, count: int) -> tuple[dict[str, float], float]:
    """Stores plans that are due at one instant, at least a second after the last is stored."""
    each = sum(store_far(peer, 100, "pace")) / 100
    due = math.ceil(time.time() + 2 * each * count + 2)
    plans: dict[str, float] = {f"burst-{index}": due for index in range(count)}
    for name in plans:
        peer.create(name, due)
    if time.time() > due - 1:
        raise RuntimeError("creating the plans overran their due time")
    return plans, due


def delivered(plans: Mapping[str, float], sink: Sink) -> Figures:
    lags = [sink.times[name][0] - due for name, due in plans.items() if name in sink.times]
    return {
        "plans": len(plans),
        "lost": len(plans) - len(lags),
        "doubled": sum(len(times) - 1 for times in sink.times.values()),
        **spread("lag", lags),
    }


def restart(peer: Peer) -> float:
    """The milliseconds from a cold process to one more plan acknowledged."""
    peer.kill()
    began = time.perf_counter()
    peer.start()
    store_far(peer, 1, f"ready-{began}")
    return (time.perf_counter() - began) * 1000


def lone_plans(peer: Peer, prefix: str) -> Figures:
    first = math.ceil(time.time()) + 3
    # Out of step with any loop that polls.
    gap = 1 if peer.whole_seconds else 1.113
    plans = {f"{prefix}-{index}": first + index * gap for index in range(10)}
    with open_sink() as sink:
        for name, due in plans.items():
            peer.create(name, due)
        sleep_until(max(plans.values()))
        sink.wait(len(plans), quiet=10)
        return delivered(plans, sink)


def create(peer: Peer) -> Figures:
    """One client, one request at a time."""
    peer.start()
    durations = store_far(peer, peer.plans, "far")
    return {"plans_per_s": peer.plans / sum(durations), **spread("create", durations)}


def burst(peer: Peer) -> Figures:
    """The rate counts from the due instant, not from the first arrival."""
    with open_sink() as sink:
        peer.start()
        plans, due = store_burst(peer, peer.plans)
        # Reading the sink's log takes a core, so that waits until a quick peer has finished.
        sleep_until(due + 1)
        sink.wait(len(plans), quiet=20)
        sink.wait(math.inf, quiet=2)
        figures = delivered(plans, sink)
        return {"fires_per_s": len(sink.times) / figures["lag_max_ms"] * 1000, **figures}


def lone(peer: Peer) -> Figures:
    peer.start()
    return lone_plans(peer, "lone")


def idle(peer: Peer) -> Figures:
    """Fills the store, and starts again on it."""
    peer.start()
    store_far(peer, peer.idle_plans, "far")
    filled = peer.rss_mib()
    ready = restart(peer)
    time.sleep(SETTLE_S)
    before = peer.cpu_s()
    time.sleep(IDLE_S)
    return {
        "plans": peer.idle_plans,
        "ready_ms": ready,
        "rss_mib": peer.rss_mib(),
        "rss_after_fill_mib": filled,
        "cpu_percent": (peer.cpu_s() - before) / IDLE_S * 100,
    }


def crash(peer: Peer) -> Figures:
    """SIGKILL once half of 500 jobs of 100 ms have begun, and a start at once."""
    with open_sink(hold=0.1) as sink:
        peer.start()
        plans, due = store_burst(peer, 500)
        sleep_until(due)
        sink.wait(len(plans) // 2, quiet=20, step=0.002)
        peer.kill()
        peer.start()
        sink.wait(len(plans), quiet=30)
        sink.wait(math.inf, quiet=REPEATS_WITHIN_S)
        # Only rota's messages say which run and which delivery they are.
        if not sink.ids:
            return delivered(plans, sink)
        return {
            **delivered(plans, sink),
            "unsuccessful": sink.unsuccessful,
            "second_runs": sum(len(runs) - 1 for runs in sink.runs.values()),
            "changed_ids": sum(len(ids) - 1 for ids in sink.ids.values()),
        }
