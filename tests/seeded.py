"""Hypothesis settings for tests that must give the same result on every run."""

from hypothesis import HealthCheck, Phase, settings


def seeded(examples):
    return settings(
        max_examples=examples,
        derandomize=True,
        phases=[Phase.generate, Phase.shrink],
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
