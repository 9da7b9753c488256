"""Predictions and changes as UDP datagrams, in JSON or in Open Sound Control."""

from __future__ import annotations

import logging
import re
import socket
from typing import TYPE_CHECKING

from pythonosc.osc_message_builder import OscMessageBuilder

from streamgaze.errors import StreamgazeError
from streamgaze.live.outputs import Output
from streamgaze.live.outputs.messages import as_json, numbered, target

if TYPE_CHECKING:
    from streamgaze.live.outputs import MonitoredRun
    from streamgaze.models import Prediction
    from streamgaze.pipeline import Change

log = logging.getLogger(__name__)


class UdpPublisher(Output):
    """Sends each prediction and each change as one datagram of JSON, and never waits.

    Args:
        address: ``udp`` for port 8767 of this machine, or ``udp://HOST:PORT``.
    """

    def __init__(self, address: str = "udp") -> None:
        self.target = target(address)
        try:  # once, since looking up a name can take seconds
            self._to = socket.gethostbyname(self.target.host), self.target.port
        except (OSError, UnicodeError):
            raise StreamgazeError(
                f"Cannot publish to {self.target}: no machine has that name. Use its IP address."
            ) from None
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.setblocking(False)
        self._unsent, self._why = 0, ""
        log.info("Publishing to %s", self.target)

    def prediction(self, prediction: Prediction) -> None:
        self._send(as_json("prediction", prediction).encode())

    def change(self, change: Change) -> None:
        self._send(as_json("change", change).encode())

    def close(self) -> None:
        self._socket.close()
        if self._unsent:
            raise StreamgazeError(
                f"{self._unsent:,} messages could not be sent to {self.target}: {self._why}."
            )

    def _send(self, datagram: bytes) -> None:
        try:
            self._socket.sendto(datagram, self._to)
        except OSError as error:
            if not self._unsent:
                log.warning("Cannot send to %s: %s.", self.target, error.strerror)
            self._unsent, self._why = self._unsent + 1, str(error.strerror)


class OscPublisher(UdpPublisher):
    """Sends ``/NAME/prediction`` and ``/NAME/change``, each with its JSON as the last argument.

    Args:
        monitor: Whose sources these are. Several are ``NAME_1``, ``NAME_2`` and so on.
        address: ``osc`` for port 9000 of this machine, or ``osc://HOST:PORT``.
        name: The first part of each OSC address.
    """

    def __init__(
        self, monitor: MonitoredRun, address: str = "osc", name: str = "streamgaze"
    ) -> None:
        if not re.fullmatch(r"[\w.-]+", name, re.ASCII):
            raise StreamgazeError(
                f"{name!r} cannot be part of an OSC address. Give a --name of letters and digits."
            )
        super().__init__(address)
        self._last_class = monitor.model.recipe.classes[-1]
        self._names = numbered(name, monitor.sources)

    def prediction(self, prediction: Prediction) -> None:
        chance = (prediction.probabilities or {}).get(self._last_class, -1)
        numbers = map(float, (prediction.window, chance, prediction.quality))
        self._send_osc("prediction", prediction, *numbers, prediction.state, prediction.trigger)

    def change(self, change: Change) -> None:
        self._send_osc("change", change, change.state, change.previous, int(change.cue))

    def _send_osc(self, kind: str, event: Prediction | Change, *arguments: float | str) -> None:
        message = OscMessageBuilder(f"/{self._names[event.source]}/{kind}")
        for argument in (*arguments, as_json(kind, event)):
            message.add_arg(argument)
        self._send(message.build().dgram)
