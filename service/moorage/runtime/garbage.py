"""Keeping Python's garbage collector out of the latency.

A full collection walks every pod and takes hundreds of milliseconds. So whatever survives a
small collection is frozen, which hides it from later ones. Reference counts still free frozen
objects; only those that end up in cycles wait for the rare full collection.
"""

import asyncio
import gc
import time

STEP_S = 0.1
FULL_EVERY_S = 600
YOUNG_OBJECTS = 50_000  # Python collects by itself only if one step makes this many


def collect_everything() -> None:
    gc.unfreeze()
    gc.collect()


async def collect_in_small_steps() -> None:
    thresholds = gc.get_threshold()
    gc.set_threshold(YOUNG_OBJECTS)
    last_full = time.monotonic()
    try:
        while True:
            await asyncio.sleep(STEP_S)
            if time.monotonic() - last_full > FULL_EVERY_S:
                last_full = time.monotonic()
                collect_everything()
            gc.collect()
            gc.freeze()
    finally:
        gc.unfreeze()
        gc.set_threshold(*thresholds)
