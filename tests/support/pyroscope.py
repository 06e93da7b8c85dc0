"""A strict stand-in for Pyroscope's push endpoint, on loopback. docs/fleet.md lists the rules that it enforces."""
import gzip
import re
import select
import ssl
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from . import pprof

TYPES = {"process_cpu": ("cpu", "nanoseconds", "cpu"), "memory": ("alloc_space", "bytes", "space")}
BURST_BYTES, BYTES_A_SECOND, MAX_SERIES = 2 << 20, 4 << 20, 5000


def check_series(series):
    labels = {label.name: label.value for label in series.labels}
    assert len(labels) == len(series.labels) <= 30 and labels["service_name"]
    assert all(re.fullmatch(r"[a-zA-Z_]\w*", name) and len(value.encode()) <= 2048 for name, value in labels.items())
    assert labels["__name__"] != "memory" or labels["__delta__"] == "false"
    for sample in series.samples:
        uuid.UUID(sample.ID)
        profile = pprof.parse(sample.raw_profile)
        texts = profile.string_table
        assert len(gzip.decompress(sample.raw_profile)) <= 4 << 20 and len(profile.sample) <= 16000 and texts[0] == ""
        assert -600 < time.time() - profile.time_nanos / 1e9 < 3600
        last = profile.sample_type[-1]
        assert (texts[last.type], texts[last.unit], texts[profile.period_type.type]) == TYPES[labels["__name__"]]
        locations, functions = ({item.id for item in items} for items in (profile.location, profile.function))
        assert 0 not in locations | functions
        assert all(line.function_id in functions for location in profile.location for line in location.line)
        assert all(len(each.location_id) <= 1000 and set(each.location_id) <= locations and not each.label and
                   len(each.value) == len(profile.sample_type) for each in profile.sample)
        yield labels, profile, profile.ByteSize() + sum(len((name + value).encode()) for name, value in labels.items())


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def is_awaited(self):
        """A sender that has given up has closed the connection, and will rightly send the profile again."""
        return not select.select([self.connection], [], [], 0)[0]

    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        mode, status = server.mode, 200
        server.requests.append((mode, self.headers))
        try:
            assert self.path == "/push.v1.PusherService/Push" and self.headers["Content-Type"] == "application/proto"
            for series in server.request_class.FromString(body).series:
                for labels, profile, size in check_series(series) if mode not in ("429", "down") else ():
                    status = server.ingest(tuple(sorted(labels.items())), profile, size,
                                           lambda: mode == "ok" and self.is_awaited())
        except Exception as fault:
            server.faults.append(fault)
            status = 400
        if mode == "slow":
            time.sleep(3)
        if mode in ("slow", "down"):
            self.close_connection = True
            return
        self.send_response(int(mode) if mode.isdigit() else status)
        self.send_header("Content-Length", "0")
        self.end_headers()


class Pyroscope(ThreadingHTTPServer):
    """`mode` is ok, down or 429; or slow or 500, which store the profile although the sender cannot know.

    `profiles` is what remains once a compaction has merged the repeats. Until then the server counts them twice, so
    one that the sender could have avoided is a fault.
    """

    def __init__(self, certificate=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.mode, self.requests, self.profiles, self.faults = "ok", [], {}, []
        self.max_series, self.refuses, self.refusals = MAX_SERIES, lambda labels, profile: False, 0
        self.series, self.confirmed, self.needless_repeats, self.plain_bytes = set(), set(), 0, 0
        self.kills = 0  # of the sender, each of which may come just before it reads an answer
        self.allowance, self.allowance_time, self.lock = BURST_BYTES, time.monotonic(), threading.Lock()
        self.request_class = pprof.message_class(Path(__file__).with_name("push.proto"), "stand_in.PushRequest")
        self.url = f"http{'s' if certificate else ''}://127.0.0.1:{self.server_port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
        assert not self.faults and self.needless_repeats <= self.kills, (self.faults, self.needless_repeats)

    def ingest(self, labels, profile, size, answers):
        with self.lock:
            now = time.monotonic()
            self.allowance = min(BURST_BYTES, self.allowance + (now - self.allowance_time) * BYTES_A_SECOND)
            self.allowance_time = now
            series = self.series | {(labels, profile.string_table[kind.type]) for kind in profile.sample_type}
            if size > self.allowance or len(series) > self.max_series or self.refuses(labels, profile):
                self.refusals += 1
                return 429
            self.allowance -= size
            self.series = series
            self.plain_bytes += size
            key = (labels, profile.time_nanos)
            # A compaction keeps one of them, so a repeat that differs would lose samples.
            assert self.profiles.setdefault(key, profile) == profile
            self.needless_repeats += key in self.confirmed
            if answers():
                self.confirmed.add(key)
            return 200

    def samples(self, name="process_cpu"):
        return sum(sample.value[0] for (labels, _), profile in list(self.profiles.items())
                   if ("__name__", name) in labels for sample in profile.sample)
