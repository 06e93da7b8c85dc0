"""What a page holds, read without a browser."""
import base64
import json
import re
import zlib
from pathlib import Path


def page_payload(path):
    """The profile inside a page, unpacked."""
    return zlib.decompress(base64.b64decode(max(re.findall(r">([A-Za-z0-9+/=]+)<", Path(path).read_text()), key=len)))


def page_facets(path):
    """The names of each facet's values, heaviest first, by its title."""
    return {facet["title"]: [value["name"] for value in facet["values"]] for facet in page_header(path)["facets"]}


def page_header(path):
    payload = page_payload(path)
    start = next(i for i, byte in enumerate(payload) if byte < 0x80) + 1
    return json.JSONDecoder().raw_decode(payload[start:].decode(errors="replace"))[0]
