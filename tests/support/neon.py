"""A stand-in for the Companion app: HTTP, a status websocket, RTSP with RTP, and time echo."""

import asyncio
import contextlib
import re
import socket
import struct
import threading
import time

import numpy as np
from aiohttp import web
from pupil_labs.neon_recording.calib import Calibration

LAYOUTS = (9, 17, 25, 65, 89, 105)
FOCAL, CENTRE = 890.0, (810.0, 605.0)
RADIAL = -0.13
RTP_RATE = 90_000
NTP_EPOCH = 2_208_988_800


def pixel(azimuth, elevation):
    """Where a direction in degrees falls in the distorted scene image."""
    a, e = np.radians([azimuth, elevation])
    x, y = np.tan(a), -np.tan(e) / np.cos(a)
    scale = FOCAL * (1 + RADIAL * (x * x + y * y))
    return CENTRE[0] + scale * x, CENTRE[1] + scale * y


def payload(layout, *, gaze=(20, 10), left=(21, 10), right=(19, 10), worn=True, aperture=10.0):
    eyes = [3.5, -30, 10, -30, 0, 0, 1, 4.5, 30, 10, -30, 0, 0, 1]
    lids = [0.5, -0.5, aperture] * 2
    mono = [*pixel(*left), *pixel(*right)]
    first, rest = {
        9: (gaze, []),
        17: (left, mono[2:]),
        25: (gaze, mono),
        65: (gaze, eyes),
        89: (gaze, eyes + lids),
        105: (gaze, eyes + lids + mono),
    }[layout]
    return struct.pack(f"!ffB{len(rest)}f", *pixel(*first), 255 * worn, *rest)


class Phone:
    """Streams ``self.payload(t)`` at 200 Hz, unless that is None. Tests may change it live."""

    def __init__(self, layout=9, *, port=0, offset=0.0, device_id="phone-1", **settings):
        self.port, self.offset, self.device_id = port, offset, device_id
        self.payload = lambda t: payload(layout)
        self.glasses = self.calibrated = True
        self.eye_events = self.stalled = self.invisible = False
        self.rtp_start = 1000
        self.events = []
        vars(self).update(settings)
        self._origin = time.time() - time.perf_counter()
        self._started = self.now()
        self._players, self._websockets, self._writers = {}, [], []
        self._sequence = 0
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._call(self._start())
        self.url = f"neon://127.0.0.1:{self.port}"

    def now(self):
        return self._origin + time.perf_counter() + self.offset

    def event(self, name, t):
        data = {"name": name, "timestamp": round(t * 1e9), "recording_id": "r"}
        self.tell({"model": "Event", "data": data})

    def tell(self, message):
        for websocket in self._websockets:
            self._call(websocket.send_json(message))

    def blink(self, start, end):
        self.send("eye_events", struct.pack("!iqq", 4, round(start * 1e9), round(end * 1e9)))

    def send(self, sensor, data, t=None):
        self._sequence = (self._sequence + 1) % 2**16
        stamp = self._rtp_time(self.now() if t is None else t)
        self.send_datagram(sensor, struct.pack("!BBHII", 0x80, 99, self._sequence, stamp, 7) + data)

    def send_datagram(self, sensor, data):
        for name, port in list(self._players.values()):
            if name == sensor:
                self._udp.sendto(data, ("127.0.0.1", port))

    def playing(self, sensor):
        return any(name == sensor for name, _ in list(self._players.values()))

    @property
    def listeners(self):
        return len(self._websockets)

    def close(self):
        if self._thread.is_alive():
            self._call(self._stop())
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    def _call(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(30)

    async def _start(self):
        app = web.Application()
        app.router.add_get("/api/status", self._status)
        app.router.add_get("/calibration.bin", self._calibration)
        app.router.add_post("/api/event", self._event)
        self._http = web.AppRunner(app, shutdown_timeout=0.01)
        await self._http.setup()
        await web.TCPSite(self._http, "127.0.0.1", self.port).start()
        self.port = self._http.addresses[0][1]
        self._rtsp = await asyncio.start_server(self._serve_rtsp, "127.0.0.1", 0)
        self._echo = await asyncio.start_server(self._serve_echo, "127.0.0.1", 0)
        self._udp = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._udp.bind(("127.0.0.1", 0))
        self._streaming = asyncio.create_task(self._stream())

    async def _stop(self):
        self._streaming.cancel()
        for closable in (self._rtsp, self._echo, self._udp, *self._writers):
            closable.close()
        await self._http.cleanup()

    async def _status(self, request):
        websocket = web.WebSocketResponse()
        if websocket.can_prepare(request):
            await websocket.prepare(request)
            self._websockets.append(websocket)
            try:
                await websocket.receive()
            finally:
                self._websockets.remove(websocket)
            return websocket
        while self.stalled:
            await asyncio.sleep(0.02)
        phone = {
            "ip": "127.0.0.1",
            "device_id": self.device_id,
            "device_name": "Lab phone",
            "battery_level": 90,
            "battery_state": "OK",
            "memory": 10**10,
            "memory_state": "OK",
            "time_echo_port": self._echo.sockets[0].getsockname()[1],
        }
        hardware = {"version": "1.0"} if self.invisible else {"version": "2.0"}
        hardware["glasses_serial" if self.invisible else "module_serial"] = "abc123"
        hardware = hardware if self.glasses else dict.fromkeys(hardware)
        result = [{"model": "Phone", "data": phone}, {"model": "Hardware", "data": hardware}]
        for sensor in ["gaze"] + ["eye_events"] * self.eye_events:
            data = {
                "sensor": sensor,
                "conn_type": "DIRECT",
                "connected": self.glasses,
                "protocol": "rtsp",
                "ip": "127.0.0.1",
                "port": self._rtsp.sockets[0].getsockname()[1],
                "params": f"camera={sensor}",
            }
            result.append({"model": "Sensor", "data": data})
        return web.json_response({"message": "Success", "result": result})

    async def _calibration(self, request):
        if not self.calibrated or self.invisible:
            raise web.HTTPNotFound()
        record = np.zeros(1, Calibration.dtype)
        record["scene_camera_matrix"] = [[FOCAL, 0, CENTRE[0]], [0, FOCAL, CENTRE[1]], [0, 0, 1]]
        record["scene_distortion_coefficients"][0, 0] = RADIAL
        return web.Response(body=record.tobytes())

    async def _event(self, request):
        event = await request.json()
        self.events.append(event)
        for websocket in self._websockets:
            await websocket.send_json({"model": "Event", "data": event})
        return web.json_response({"message": "Sent", "result": {"timestamp": event["timestamp"]}})

    async def _serve_echo(self, reader, writer):
        self._writers.append(writer)
        with contextlib.suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                asked = await reader.readexactly(8)
                writer.write(asked + struct.pack("!Q", int(self.now() * 1000)))
        writer.close()

    async def _serve_rtsp(self, reader, writer):
        self._writers.append(writer)
        sensor = port = None
        with contextlib.suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                request = (await reader.readuntil(b"\r\n\r\n")).decode()
                while self.stalled:
                    await asyncio.sleep(0.02)
                method, body = request.split()[0], ""
                headers = {"CSeq": re.search(r"(?i)cseq: *(\d+)", request)[1], "Session": "1"}
                if method == "OPTIONS":
                    sensor = re.search(r"camera=(\w+)", request)[1]
                    headers["Public"] = "OPTIONS, DESCRIBE, SETUP, PLAY, TEARDOWN"
                elif method == "DESCRIBE":
                    body = (
                        "v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=phone\r\nt=0 0\r\n"
                        "m=application 0 RTP/AVP 99\r\n"
                        f"a=rtpmap:99 com.pupillabs.gaze1/{RTP_RATE}\r\na=control:trackID=1\r\n"
                    )
                    headers |= {"Content-Type": "application/sdp", "Content-Length": len(body)}
                elif method == "SETUP":
                    port = int(re.search(r"client_port=(\d+)", request)[1])
                    headers["Transport"] = f"RTP/AVP;unicast;client_port={port}-{port + 1}"
                elif method == "PLAY":
                    self._report(port)
                    self._players[writer] = (sensor, port)
                lines = "".join(f"{key}: {value}\r\n" for key, value in headers.items())
                writer.write(f"RTSP/1.0 200 OK\r\n{lines}\r\n{body}".encode())
        self._players.pop(writer, None)
        writer.close()

    def _rtp_time(self, t):
        return (self.rtp_start + round((t - self._started) * RTP_RATE)) % 2**32

    def _report(self, port):
        """An RTCP sender report, which ties RTP time to the phone's clock."""
        now = self.now()
        ntp = (int(now) + NTP_EPOCH, int(now % 1 * 2**32))
        report = struct.pack("!BBHIIIIII", 0x80, 200, 6, 7, *ntp, self._rtp_time(now), 0, 0)
        self._udp.sendto(report, ("127.0.0.1", port + 1))

    async def _stream(self):
        start, sent = self.now() - self.offset, 0
        while True:
            await asyncio.sleep(0.01)
            while (t := start + sent / 200 + self.offset) <= self.now():
                if self.glasses and self.payload and not self.stalled:
                    self.send("gaze", self.payload(t), t)
                    if sent % 200 == 0:
                        for _, port in self._players.values():
                            self._report(port)
                sent += 1
