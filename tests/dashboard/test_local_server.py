import contextlib
import http.client
import json
from urllib.parse import urlsplit

import pytest
from aiohttp import web

from streamgaze import StreamgazeError
from streamgaze.web.server import LocalServer, json_fields

PAGE = "<p>A page</p>"


@pytest.fixture
def server():
    async def echo(request):
        server.heard += await json_fields(request, word=str)
        return web.json_response({})

    with contextlib.closing(LocalServer(PAGE, [web.post("/echo", echo)])) as server:
        server.heard, server.port = [], urlsplit(server.url).port
        yield server


def ask(server, path="/", body=None, **headers):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", server.port)) as connection:
        connection.request("POST" if body else "GET", path, body, headers)
        response = connection.getresponse()
        return response.status, response.read().decode()


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 200),  # a forwarded port
        ({"Host": "example.org"}, 403),
        ({"Host": "localhost.example.org"}, 403),
        ({"Origin": "https://example.org"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
    ],
)
def test_only_its_own_page_is_answered(server, headers, status):
    assert ask(server, **headers)[0] == status
    assert ask(server, "/echo", json.dumps({"word": "hello"}), **headers)[0] == status
    assert server.heard == ["hello"] * (status == 200)


def test_another_page_in_a_real_browser_cannot_post(server, page):
    post = "url => fetch(url, {method: 'POST', mode: 'no-cors', body: '{\"word\": \"hello\"}'})"
    page.goto(f"http://localhost:{server.port}/missing")  # another origin, with no policy
    with page.expect_response(f"{server.url}echo") as refused:
        page.evaluate(post, f"{server.url}echo")
    assert (refused.value.status, server.heard) == (403, [])
    page.goto(server.url)
    page.evaluate(post, f"{server.url}echo")
    assert server.heard == ["hello"]


@pytest.mark.parametrize("body", ["{", "[]", '{"word": 1}', "null"])
def test_a_malformed_request_is_told_what_to_send(server, body):
    assert ask(server, "/echo", body) == (400, "Send a JSON object with word.")


def test_it_serves_nothing_but_its_own_files(server):
    assert ask(server, "/dashboard.js")[0] == 200
    assert ask(server, "/../server.py")[0] == 404


def test_a_named_port_must_be_free_but_the_usual_one_need_not(server):
    with pytest.raises(StreamgazeError, match=f"Port {server.port} is in use"):
        LocalServer(PAGE, [], server.port)
    with contextlib.closing(LocalServer(PAGE, [], usual_port=server.port)) as other:
        assert other.url != server.url
