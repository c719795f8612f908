import numpy as np
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def _talk(seconds=20, rate=8000, snr=10.0, seed=0, pauses=(0.7, 1.4)):
    """Return synthetic syllables with a gliding pitch, in white noise, and where they are."""
    rng, time = np.random.default_rng(seed), np.arange(seconds * rate) / rate
    phase = 2 * np.pi * np.cumsum(140 + 30 * np.sin(2.3 * time)) / rate
    voice = sum(np.sin(n * phase) / (1 + abs(n - 3)) for n in range(1, 19))
    envelope, spans, end = np.zeros(len(time)), [], 0.0
    while (start := end + rng.uniform(*pauses)) < seconds - 2.2:
        end = start + 0.25 * rng.integers(3, 8)
        inside = (time >= start) & (time < end)
        envelope[inside] = np.sin(4 * np.pi * (time[inside] - start)) ** 2
        spans.append((start, end))
    speech = voice * envelope / (voice * envelope)[envelope > 0].std()
    return 0.02 * (speech + 10 ** (-snr / 20) * rng.standard_normal(len(time))), spans


@pytest.fixture(scope="session")
def talk():
    return _talk


@pytest.fixture(scope="session")
def scheduler():
    """The address of a cluster of two worker processes, on loopback."""
    from distributed import LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, processes=True, **options) as cluster:
        yield cluster.scheduler_address
