"""What a row keeps of its inputs' timestamps."""

from datetime import UTC, datetime

from moorage.log.rows import Entry
from moorage.server.lateness import late_runs

NOW = datetime.fromtimestamp(1000, UTC)


def test_nothing_is_kept_while_the_leader_keeps_up():
    assert late_runs([999_500, 1_000_000, 5_000_000], [1, 2, 3], NOW) == ()


def test_each_event_has_its_own_inputs_time_to_within_a_second():
    # The second input was logged as two events. Kafka gives -1 for a record without a timestamp.
    runs = late_runs([999_900, 100_000, 100_400, 200_000, -1, 300_000], [1, 2, 4, 5, 6, 7], NOW)
    times = map(Entry(None, produced=runs).produced_at, range(1, 8))
    assert [each and each.timestamp() for each in times] == [None, 100, 100, 100, 200, None, 300]
