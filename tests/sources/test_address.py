import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamgaze import StreamgazeError
from streamgaze.sources import check_url
from streamgaze.sources.address import Endpoint, Selector, parse


@pytest.mark.parametrize(
    ("url", "address"),
    [
        ("pupil://", Endpoint("127.0.0.1", 50020)),
        ("PUPIL://lab-pc:50021/", Endpoint("lab-pc", 50021)),
        ("pupil://lab-pc?surface=left screen", Endpoint("lab-pc", 50020)),
        ("pupil://?surface=a:b/c", Endpoint("127.0.0.1", 50020)),
        ("neon://", Endpoint("neon.local", 8080)),
        ("neon://phone", Endpoint("phone", 8080)),
        ("lsl://", Selector()),
        ("lsl://Phone 1_Neon Gaze", Selector("Phone 1_Neon Gaze")),
        ("lsl://?hostname=pc&source_id=a%26b", Selector("", "pc", "a&b")),
    ],
)
def test_addresses(url, address):
    assert parse(url)[1] == address


@pytest.mark.parametrize(
    ("url", "advice"),
    [
        ("gaze.csv", "predict"),
        ("tobii://x", "pupil://HOST"),
        ("pupil://host:abc", "port from 1"),
        ("pupil://host:70000", "port from 1"),
        ("pupil://host:0", "port from 1"),
        ("neon://my phone", "host name"),
        ("pupil://host?surfce=screen", "surface=NAME"),
        ("pupil://host?surface=", "surface=NAME"),
        ("neon://phone?surface=screen", "LSL stream"),
        ("lsl://gaze?colour=red", "host="),
    ],
)
def test_bad_addresses_name_the_remedy(url, advice):
    with pytest.raises(StreamgazeError, match=advice):
        check_url(url)


@given(st.builds(Selector, st.text(), st.text(), st.text(), st.text()))
def test_a_printed_address_selects_the_same_stream(selector):
    assert parse(selector.url) == ("lsl", selector)
    assert selector.url.isprintable() and not set(selector.url) & set('"$`')


@given(st.sampled_from(["pupil://", "neon://", "lsl://", ""]), st.text())
def test_any_text_is_an_address_or_a_clear_error(scheme, rest):
    try:
        assert parse(scheme + rest)[0] in ("pupil", "neon", "lsl")
    except StreamgazeError as error:
        assert "Use " in str(error)
