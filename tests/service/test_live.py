"""`WS /v1/stream`."""

import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

import deglare
from deglare.pipelines.phantom import phantom
from tests.files.samples import dicom_file, image_file, pixels_of, png_claiming
from tests.service.servers import serving_in_thread, wait_until, wait_until_idle

MANUAL = Path(__file__).parents[2] / "docs/live.md"
ORIGIN = "https://viewer.example.org"
KEY = {"Authorization": "Bearer a/key="}
MORE_THAN_SOCKETS_HOLD = 30_000_000


@pytest.fixture(scope="module")
def guarded():
    limits = {"max_body_mb": 4, "max_memory_mb": 200, "max_requests": 1}
    with serving_in_thread(api_keys="a/key=", cors_origins=ORIGIN, **limits) as running:
        yield running


@pytest.fixture(scope="module")
def hasty():
    with serving_in_thread(transfer_timeout=0.3) as running:
        yield running


@pytest.fixture(scope="module")
def clip():
    """The glare dims and comes back, over tissue that stays."""
    return [phantom(72, 96, glare=glare).image for glare in (0, 1, 4)]


def answer(stream, message):
    stream.send(message)
    reply = stream.recv(30)
    return json.loads(reply) if isinstance(reply, str) else reply


def handshake(server, query="", **options):
    with server.stream(query, **options) as stream:
        return stream.response


def refusal(server, query="", **options):
    with pytest.raises(InvalidStatus) as refused:
        handshake(server, query, **options)
    assert refused.value.response.headers["Cache-Control"] == "no-store"
    return json.loads(refused.value.response.body)


def closing(stream):
    with pytest.raises(ConnectionClosed) as closed:
        stream.recv(30)
    return closed.value.rcvd


def test_frames_are_a_sequence_and_nothing_crosses_a_connection(server, clip):
    options = {"outputs": ["filled"], "sensitivity": 0.7, "device": "cpu"}
    alone = [deglare.process(frame, **options).filled for frame in clip]
    sequence = deglare.Stream(**options)
    steady = [sequence.process(frame).filled for frame in clip]
    assert not np.array_equal(steady, alone)

    queries = ["sensitivity=0.7", "sensitivity=0.7", "sensitivity=0.7&temporal=false"]
    for query, expected in zip(queries, [steady, steady, alone], strict=True):
        with server.stream(query) as stream:
            for frame in clip:
                stream.send(image_file(frame))
            assert np.array_equal([pixels_of(stream.recv(30)) for _ in clip], expected)


@pytest.mark.parametrize(
    ("given", "query", "like"),
    [
        ("JPEG", "", "filled?format=jpeg"),
        ("JPEG", "format=png", "filled"),
        ("JPEG", "output=mask", "mask"),
        ("PNG", "output=diffuse&strength=0.5", "diffuse?strength=0.5"),
    ],
)
def test_an_answer_has_its_frames_format_unless_it_is_a_map(server, rgb, given, query, like):
    frame = image_file(rgb, given)
    with server.stream(f"temporal=false&{query}") as stream:
        assert answer(stream, frame) == server.client.post(f"/v1/{like}", content=frame).content


def test_a_bad_frame_is_answered_by_its_problem_and_the_stream_goes_on(server, png):
    bad = [("hello", 415), (b"", 415), (dicom_file(), 415), (png[:-999], 422)]
    with server.stream() as stream:
        for message, status in [*bad, (png_claiming(20_000, 20_000), 413)]:
            problem = answer(stream, message)
            assert problem["status"] == status
            assert problem["request_id"] == stream.response.headers["X-Request-ID"]
        assert answer(stream, png).startswith(b"\x89PNG")


@pytest.mark.parametrize(
    "query", ["output=all", "format=dicom", "strenght=1", "strength=2", "strength=0&strength=1"]
)
def test_a_bad_option_is_refused_by_name(server, query):
    problem = refusal(server, query)
    assert problem["status"] == 422
    assert f"`{query.partition('=')[0]}`" in problem["detail"]


def test_the_key_comes_in_the_header_or_from_a_browser_as_a_subprotocol(guarded):
    assert handshake(guarded, additional_headers=KEY).status_code == 101
    with guarded.stream(subprotocols=["deglare", f"key.{b'a/key='.hex()}"]) as stream:
        assert stream.subprotocol == "deglare"
    for offer in (None, ["key.00"], ["key.abc"], ["key.ff"]):
        assert refusal(guarded, "output=all", subprotocols=offer)["status"] == 401


def test_only_listed_origins_and_its_own_may_connect(server, guarded):
    assert handshake(server, origin=server.url).status_code == 101
    assert handshake(guarded, origin=ORIGIN, additional_headers=KEY).status_code == 101
    for origin in (ORIGIN, "null", "http://127.0.0.1:1"):
        assert "DEGLARE_CORS_ORIGINS" in refusal(server, origin=origin)["detail"]


def test_streams_and_their_pasts_are_admitted_by_memory(guarded, png):
    wait_until_idle(guarded)
    with ExitStack() as held:
        streams = [held.enter_context(guarded.stream(additional_headers=KEY)) for _ in range(9)]
        assert answer(streams[0], png).startswith(b"\x89PNG")
        assert answer(streams[1], png)["status"] == 503
        assert answer(streams[0], png_claiming(1600, 1600))["status"] == 413
        assert refusal(guarded, additional_headers=KEY)["status"] == 503
        assert guarded.metric("deglare_queue", state="streaming") == 9
    wait_until_idle(guarded)


@pytest.mark.parametrize("size", [4_000_001, MORE_THAN_SOCKETS_HOLD])
def test_a_frame_over_the_limit_ends_the_stream_without_a_reset(guarded, size):
    with guarded.stream(additional_headers=KEY) as stream:
        stream.send(bytes(size))
        assert closing(stream).code == 1009
    wait_until_idle(guarded)


def test_a_client_that_is_sending_learns_that_the_service_stops():
    with ExitStack() as clients, ThreadPoolExecutor(1) as pool:
        with serving_in_thread(max_memory_mb=1000) as stopping:
            stream = clients.enter_context(stopping.stream(max_queue=None))
            sent = []

            def flood():
                while True:
                    sent.append(stream.send(bytes(MORE_THAN_SOCKETS_HOLD)))

            flooding = pool.submit(flood)
            wait_until(lambda: sent)
        closed = flooding.exception()
    assert closed.rcvd.code == 1012
    assert not isinstance(closed.__cause__, OSError)


def test_a_fast_client_has_to_wait_and_loses_nothing(guarded, png, close_gate):
    padded, count, sent = png + bytes(1_000_000), 40, []
    gate = close_gate()

    def flood():
        for _ in range(count):
            sent.append(stream.send(padded))

    with (
        guarded.stream("temporal=false", additional_headers=KEY) as stream,
        guarded.stream(additional_headers=KEY) as other,
    ):
        (sender := threading.Thread(target=flood)).start()
        wait_until(lambda: gate.arrivals)
        assert answer(other, png)["status"] == 503  # The one place in the queue is taken.
        sender.join(0.3)
        held_back = count - len(sent)
        gate.open()
        assert [type(stream.recv(30)) for _ in range(count)] == [bytes] * count
    assert held_back > count / 2


def test_an_idle_stream_is_closed(hasty):
    with hasty.stream() as stream:
        assert closing(stream).reason.startswith("No frame came for 0.3 s")
    wait_until_idle(hasty)


def test_a_client_that_does_not_read_is_left(hasty):
    noise = image_file(np.random.default_rng(0).integers(0, 200, (300, 300, 3), np.uint8))
    connection = socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    connection.connect(("127.0.0.1", hasty.port))
    with hasty.stream(sock=connection, max_queue=1, close_timeout=0) as stream:
        with suppress(ConnectionClosed):
            for _ in range(6):
                stream.send(noise)
        wait_until_idle(hasty)


def test_a_bug_is_answered_and_ends_the_stream(server, png, monkeypatch):
    monkeypatch.setattr(deglare, "Stream", None)
    with server.stream() as stream:
        assert answer(stream, png)["status"] == 500
        assert closing(stream).code == 1011


def test_the_manuals_example(server, clip, tmp_path, monkeypatch):
    (tmp_path / "frames").mkdir()
    for number, frame in enumerate(clip):
        (tmp_path / f"frames/{number}.jpg").write_bytes(image_file(frame, "JPEG"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "*")

    example = MANUAL.read_text().partition("```python")[2].partition("```")[0]
    exec(example.replace(":8000", f":{server.port}"))

    assert pixels_of((tmp_path / "filled-2.jpg").read_bytes()).shape == clip[2].shape


def test_each_frame_is_counted_and_the_stream_once(server, png):
    def counts():
        requests = [
            server.metric("deglare_requests_total", route="/v1/stream", status=status)
            for status in ("101", "200", "415")
        ]
        timed = server.metric("deglare_request_seconds_count", route="/v1/stream")
        return np.array([*requests, timed, server.metric("deglare_frames_total")])

    wait_until_idle(server)
    before = counts()
    with server.stream() as stream:
        for message in (png, "text", png):
            answer(stream, message)
    wait_until_idle(server)
    assert list(counts() - before) == [1, 2, 1, 3, 2]
