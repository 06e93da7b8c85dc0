"""Reads pprof with Google's own schema and protobuf library, which share nothing with ghcprof's writer."""
import functools
import gzip
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from .product import GHCPROF, run

SCHEMA = Path("/usr/share/gocode/src/github.com/google/pprof/proto/profile.proto")


@functools.cache
def message_class(schema, name):
    with tempfile.NamedTemporaryFile() as descriptors:
        run(["protoc", f"-I{schema.parent}", "-o", descriptors.name, schema.name])
        pool = descriptor_pool.DescriptorPool()
        pool.Add(descriptor_pb2.FileDescriptorSet.FromString(descriptors.read()).file[0])
    return message_factory.MessageFactory(pool).GetPrototype(pool.FindMessageTypeByName(name))


def parse(gzipped):
    return message_class(SCHEMA, "perftools.profiles.Profile").FromString(gzip.decompress(gzipped))


def export(recording, *flags):
    return parse(subprocess.check_output([GHCPROF, "report", recording, "-f", "pprof", *flags]))


def labels(profile, sample):
    return {profile.string_table[label.key]: profile.string_table[label.str] for label in sample.label}


def leaf_addresses(profile, file_part):
    """The samples at each address of the files whose path holds `file_part`."""
    mappings = {mapping.id for mapping in profile.mapping if file_part in profile.string_table[mapping.filename]}
    addresses = {location.id: location.address for location in profile.location if location.mapping_id in mappings}
    counts = Counter()
    for sample in profile.sample:
        if sample.location_id[0] in addresses:
            counts[addresses[sample.location_id[0]]] += sample.value[0]
    return counts
