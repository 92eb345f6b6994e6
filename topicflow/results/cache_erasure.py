"""Deleting the cache entries that hold removed documents, whichever run wrote them."""

from collections.abc import Iterable
from itertools import batched, chain

import pyarrow as pa
import pyarrow.compute as pc

from topicflow.errors import CorruptDataError, UserError
from topicflow.storage.cache import Cache, CacheEntry, get_cache_directory
from topicflow.storage.segment import Segment

MIN_PROBE_BYTES = 5
"""A shorter word or text occurs in unrelated entries by chance."""
MAX_PROBE_BYTES = 64
PROBES_PER_PATTERN = 500


def erase_from_cache(digests: set[str], texts: Iterable[str], words: Iterable[str]) -> None:
    """Delete the entries that are related to the artifacts `digests`, or that contain one of `texts` or `words`.

    An entry is related to an artifact if it holds it or derives from it. Searching the content finds the entries of
    runs that read the same documents with other options or from another file.
    """
    cache, patterns = Cache(get_cache_directory()), _build_patterns(texts, words)
    lineages: dict[CacheEntry, list[str]] = {}
    erased = []
    for entry in cache.list_entries():
        try:
            segment = Segment(entry.path)
        except FileNotFoundError:
            continue
        except UserError:  # its content cannot be searched
            erased.append(entry)
            continue
        lineages[entry] = [segment.digest, *segment.metadata["from"]]
        if digests.isdisjoint(lineages[entry]) and _contains_any(segment, patterns):
            digests = digests | set(lineages[entry])
        del segment
    while matches := [entry for entry, lineage in lineages.items() if not digests.isdisjoint(lineage)]:
        erased += matches
        digests = digests | {lineages.pop(entry)[0] for entry in matches}
    cache.remove_entries(erased)


def _build_patterns(texts: Iterable[str], words: Iterable[str]) -> list[str]:
    """Return RE2 patterns over bytes for each word, and for the start of the longest line of each text."""
    lines = (max(text.splitlines() or [""], key=len).strip() for text in texts)
    probes = {probe.encode()[:MAX_PROBE_BYTES] for probe in [*lines, *words]}
    literals = sorted("".join(f"\\x{byte:02x}" for byte in probe) for probe in probes if len(probe) >= MIN_PROBE_BYTES)
    return ["|".join(batch) for batch in batched(literals, PROBES_PER_PATTERN, strict=False)]


def _contains_any(segment: Segment, patterns: list[str]) -> bool:
    overlap = b""
    try:
        for chunk in chain(segment.iterate_body(), [segment.footer]) if patterns else ():
            content = pa.array([overlap + bytes(chunk)], pa.large_binary())
            if any(pc.match_substring_regex(content, pattern)[0].as_py() for pattern in patterns):
                return True
            overlap = bytes(chunk[-MAX_PROBE_BYTES:])
    except CorruptDataError:
        return True
    return False
