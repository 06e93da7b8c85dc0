"""Reading what -f trace writes."""
import json
from collections import defaultdict

from .product import ghcprof


class Trace:
    def __init__(self, text):
        self.text, self.events = text, json.loads(text)["traceEvents"]
        names = {(event["pid"], event["tid"]): event["args"]["name"] for event in self.events
                 if event["name"] in ("process_name", "thread_name") and event["ph"] == "M"}
        self.tracks = defaultdict(list)
        for event in sorted(self.events, key=lambda event: event["ts"]):
            if event["ph"] == "X":
                self.tracks[names[event["pid"], 0], names[event["pid"], event["tid"]]].append(event)

    @classmethod
    def of(cls, recording, *flags):
        return cls(ghcprof("report", recording, "-f", "trace", *flags).stdout)

    def outline(self, track, process=None):
        """The depth, name and whole milliseconds of each slice. No reader could nest them in any other way."""
        [slices] = [each for key, each in self.tracks.items() if key[1] == track and process in (None, key[0])]
        outline, around = [], []
        for event in slices:
            start, end = event["ts"], event["ts"] + event["dur"]
            around = [each for each in around if each[1] >= start]
            assert all(outer_start < start < end < outer_end for outer_start, outer_end in around), event
            outline.append((len(around), event["name"], round(event["dur"] / 1000)))
            around.append((start, end))
        return outline
