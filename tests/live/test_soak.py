from benchmarks.soak import soak


def test_a_short_soak_loses_no_sample_and_does_not_grow():
    result = soak(seconds=180, stretches=6, speed=60, name="short-soak")
    assert (result.sent, result.missing, result.extra) == (36_000, 0, 0)
    assert all(result.latencies)
    assert result.published > 0
    assert result.page_bytes > 0
    assert result.megabytes[-1] - result.megabytes[1] < 100
