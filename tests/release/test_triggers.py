from datetime import UTC, datetime

import pytest

import recproof as rp
from recproof.releasing import triggers
from recproof.releasing.triggers import Triggers, Watch, next_time, occasions


@pytest.fixture
def wait(monkeypatch):
    """Moves the watch's clock on."""
    clock = [0.0]
    monkeypatch.setattr(triggers.time, "monotonic", lambda: clock[0])
    return lambda seconds: clock.append(clock.pop() + seconds)


@pytest.mark.parametrize(
    ("every", "zone", "expected"),
    [
        ("6h", None, "2024-03-30 18:00"),
        ("13:30", None, "2024-03-30 13:30"),
        ("12:00", None, "2024-03-31 12:00"),
        ("3:00", "Europe/London", "2024-03-31 02:00"),  # the clocks go forward that night
    ],
)
def test_the_next_time(every, zone, expected):
    due = next_time(every, datetime(2024, 3, 30, 12, tzinfo=UTC), zone)
    assert f"{due:%Y-%m-%d %H:%M}" == expected


@pytest.mark.parametrize("every", ["0d", "24:00", "daily", "1"])
def test_a_bad_schedule_is_refused(every):
    with pytest.raises(rp.InputError, match="such as 03:00"):
        Triggers(every=every)


def test_an_interval_starts_at_once_and_comes_round():
    due, started = occasions(Triggers(every="1s"), None), datetime.now()
    assert [next(due), next(due)] == ["schedule"] * 2
    assert (datetime.now() - started).total_seconds() >= 1


def test_a_file_counts_once_it_is_renamed_closed_and_settled(tmp_path, wait):
    watch = Watch(str(tmp_path), settle=30)

    def settles():
        at_once = watch.is_complete()
        wait(31)
        return at_once, watch.is_complete()

    with (tmp_path / "a.csv").open("w"):
        assert settles() == (False, False)
    (tmp_path / "b.csv.part").write_text("user,item")
    assert settles() == (False, False)
    (tmp_path / "b.csv.part").rename(tmp_path / "b.csv")
    assert (settles(), watch.is_new()) == ((False, True), True)
    watch.take()
    assert (settles(), watch.is_new()) == ((True, True), False)


def test_a_bucket_prefix_is_watched(wait):
    bucket = pytest.importorskip("fsspec").filesystem("memory")
    watch = Watch("memory://shop/orders/", settle=30)
    for name, is_new in (("other/a.csv", False), ("orders/day=1/a.csv", True)):
        bucket.pipe(f"shop/{name}", b"user,item")
        watch.is_complete()
        wait(31)
        assert (watch.is_complete(), watch.is_new()) == (True, is_new)
    bucket.rm("shop", recursive=True)
