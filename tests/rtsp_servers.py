"""RTSP servers for tests: mediamtx, with ffmpeg playing the camera, and a proxy before it."""

import re
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress

from tests import rtsp_camera
from tests.processes import find_free_port
from tests.rtsp_camera import PASSWORD, USER
from tests.support import add_credentials, require_programs, run_ffmpeg


def build_stream_url(port, scheme="rtsp", path="gate", password=PASSWORD):
    return add_credentials(f"{scheme}://127.0.0.1:{port}/{path}", USER, password)


def get_udp_settings():
    """For a mediamtx that streams only over UDP."""
    rtp_port = find_free_port() // 2 * 2
    return [
        "rtspTransports: [udp]",
        f"rtpAddress: 127.0.0.1:{rtp_port}",
        f"rtcpAddress: 127.0.0.1:{rtp_port + 1}",
    ]


@contextmanager
def run_mediamtx(directory, settings, path="gate", video=None):
    """Yields the port, once `video`, or else a 320x180 test pattern, plays."""
    require_programs("mediamtx")
    pattern = "-f lavfi -i testsrc2=s=320x180:d=2 -c:v libx264 -g 5 -bf 0"
    video = video or run_ffmpeg(pattern, directory / "a.mp4")
    with rtsp_camera.run_rtsp_camera(video, port := find_free_port(), settings, path):
        yield port


@contextmanager
def run_rtsp_proxy(refuse, port=None, rewrite=bytes):
    """An RTSP server that answers a request with `refuse`'s lines, or else passes it to `port`.

    What `port` sends back is passed through `rewrite`.
    """

    def copy_stream(source, target):
        with suppress(OSError):
            while data := source.recv(65536):
                target.sendall(rewrite(data))

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            with socket.socket() as behind, suppress(OSError):
                if port:
                    behind.connect(("127.0.0.1", port))
                    threading.Thread(
                        target=copy_stream, args=(behind, self.request), daemon=True
                    ).start()
                while start := self.rfile.read(4):
                    if start.startswith(b"$"):
                        self.rfile.read(int.from_bytes(start[2:]))
                        continue
                    text = (start + b"".join(iter(self.rfile.readline, b"\r\n"))).decode()
                    headers = dict(re.findall(r"^([\w-]+): (.*)\r", text, re.MULTILINE))
                    if lines := refuse(*text.split()[:2], headers.get("Authorization")):
                        reply = f"RTSP/1.0 {lines}\r\nCSeq: {headers['CSeq']}\r\n\r\n"
                        self.wfile.write(reply.encode())
                    else:
                        behind.sendall(re.sub("Authorization.*\n", "", text + "\r\n").encode())

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()
