"""A stand-in for Parca's scraper, which reads its configuration and keeps its time as Parca does."""
import threading
import time
import urllib.request

import yaml

from . import pprof
from .daemon import LOCAL

PATHS = {"process_cpu": "/debug/pprof/profile", "memory": "/debug/pprof/allocs", "block": "/debug/pprof/block",
         "goroutine": "/debug/pprof/goroutine", "mutex": "/debug/pprof/mutex"}
STORING_SECONDS = 0.2


class Parca:
    """Scrapes `url` with the one job of a configuration, but every `interval` seconds. `profiles` has them by type."""

    def __init__(self, configuration, url, token, interval, agent="conprof/0.28.0"):
        job, = yaml.safe_load(configuration)["scrape_configs"]
        self.interval, self.stopping, self.faults, self.profiles, self.threads = interval, threading.Event(), [], {}, []
        headers = {"User-Agent": agent, **({"Authorization": f"Bearer {token}"} if "authorization" in job else {})}
        for name, path in PATHS.items():
            # A type that is named loses its default for delta.
            settings = job["profiling_config"]["pprof_config"].get(name, {"delta": name == "process_cpu"})
            if settings.get("enabled", True):
                address = url + path + (f"?seconds={interval}" if settings.get("delta") else "")
                self.profiles[name] = []
                self.threads.append(threading.Thread(
                    target=self.scrape, args=(urllib.request.Request(address, headers=headers), self.profiles[name])))

    def scrape(self, request, profiles):
        """One target's scrapes never overlap: a tick that comes during one starts the next as soon as it ends."""
        start = time.monotonic()
        while not self.stopping.is_set():
            next_tick = start + ((time.monotonic() - start) // self.interval + 1) * self.interval
            try:
                with LOCAL.open(request, timeout=self.interval + 3) as answer:
                    profiles.append(pprof.parse(answer.read()))
            except OSError as fault:
                self.faults.append(fault)
            self.stopping.wait(max(STORING_SECONDS, next_tick - time.monotonic()))

    def __enter__(self):
        for thread in self.threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self.stopping.set()
        for thread in self.threads:
            thread.join()

    def has_scraped_until(self, moment):
        assert not self.faults
        return all(profiles and (profiles[-1].time_nanos + profiles[-1].duration_nanos) / 1e9 > moment
                   for profiles in self.profiles.values())

    def samples(self, name):
        return sum(sample.value[0] for profile in self.profiles[name] for sample in profile.sample)
