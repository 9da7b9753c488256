"""Passing a monitor's predictions on: to other programs, to the tracker and to the dashboard."""

from collections.abc import Sequence

from streamgaze.errors import StreamgazeError
from streamgaze.live.monitoring import Monitor


def share(
    monitor: Monitor,
    publish: str | Sequence[str] = (),
    *,
    publish_gaze: bool = False,
    allow_origin: str | Sequence[str] = (),
    name: str = "streamgaze",
    web: bool = False,
    web_port: int | None = None,
) -> str | None:
    """Publish what a monitor predicts, or serve its dashboard, until it stops.

    Args:
        monitor: Best before it is started, so that nothing is missed.
        publish: ``"lsl"``, ``"pupil"``, ``"ws"``, ``"udp"`` or ``"osc"``, or several. The last
            three stay on this machine unless given as in ``"udp://HOST:PORT"``.
        publish_gaze: With ``"lsl"``, the gaze too.
        allow_origin: With ``"ws"``, sites whose pages need no token.
        name: Of the LSL streams and OSC addresses.
        web: Serve the dashboard to this machine's browser.
        web_port: The dashboard's port.

    Returns:
        The dashboard's address, if one is served.
    """
    from streamgaze.live.outputs.annotations import Annotator
    from streamgaze.live.outputs.datagrams import OscPublisher, UdpPublisher
    from streamgaze.live.outputs.publish import LslPublisher

    publish, allow_origin = ([x] if isinstance(x, str) else x for x in (publish, allow_origin))
    protocols = protocols_of(monitor.sources, publish, publish_gaze, allow_origin)
    if "lsl" in protocols:
        monitor.add_output(LslPublisher(monitor, name, gaze=publish_gaze))
    if "pupil" in protocols:
        monitor.add_output(Annotator())
    for address, protocol in protocols.items():
        if protocol == "udp":
            monitor.add_output(UdpPublisher(address))
        elif protocol == "osc":
            monitor.add_output(OscPublisher(monitor, address, name))
        elif protocol == "ws":
            from streamgaze.live.outputs.websocket import WebSocketPublisher

            monitor.add_output(WebSocketPublisher(monitor, address, allow_origin))
    if web or web_port is not None:
        from streamgaze.web.dashboard import Dashboard

        dashboard = Dashboard(monitor, web_port)
        monitor.add_output(dashboard)
        return dashboard.url
    return None


def protocols_of(
    sources: Sequence[str], publish: Sequence[str], publish_gaze: bool, allow_origin: Sequence[str]
) -> dict[str, str]:
    """Each different value of ``publish``, with its protocol. Mistakes are refused."""
    from streamgaze.live.outputs.annotations import Annotator
    from streamgaze.live.outputs.messages import target

    protocols = {
        text: text if text in ("lsl", "pupil") else target(text).scheme
        for text in (text if "://" in text else text.lower() for text in publish)
    }
    if allow_origin and "ws" not in protocols.values():
        raise StreamgazeError("--allow-origin adds to --publish ws. Give both.")
    if publish_gaze and "lsl" not in protocols:
        raise StreamgazeError("--publish-gaze adds to --publish lsl. Give both.")
    if "pupil" in protocols and not any(
        url.lower().startswith(Annotator.SCHEMES) for url in sources
    ):
        raise StreamgazeError(
            "--publish pupil sends annotations to the tracker, which needs a pupil:// or neon:// "
            "source. For other sources use --publish lsl."
        )
    return protocols
