"""Holding input back when it would keep the pods at the end of the queue from their turns.

Input can wake pods that were just tried in vain. If trying them takes longer than a cycle, and
such input came in after every cut, the pods behind them would never have a turn.
"""

from math import inf

from moorage.server.cycles import CycleRun


class StarvationGuard:
    def __init__(self) -> None:
        self.holds_input = False
        self._fruitless_s = 0.0
        self._reached = -inf  # the place in the queue at the last cut
        self._was_sent_back = False

    def note(self, run: CycleRun, last_turn: int | None) -> None:
        self._fruitless_s = max(self._fruitless_s + run.fruitless_s, 0) if run.was_cut else 0
        if not self._fruitless_s:  # the pass has ended, or most of its time leads to decisions
            self.holds_input, self._was_sent_back, self._reached = False, False, -inf
        elif last_turn is None:  # all the time went on putting pods in the queue
            self.holds_input = True
        else:
            self._was_sent_back |= last_turn <= self._reached
            self.holds_input, self._reached = self._was_sent_back, last_turn
