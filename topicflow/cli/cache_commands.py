"""The command that maintains the cache."""

import time
from collections import Counter
from itertools import accumulate

import click

from topicflow.cli.options import json_option
from topicflow.cli.output import print_json, print_table
from topicflow.errors import UserError
lazy from topicflow.storage.cache import Cache, CacheEntry, get_cache_directory
lazy from topicflow.storage.segment import Segment

DEFAULT_DAYS = 30
CORRUPT_LABEL = "(corrupt)"


@click.command()
@click.argument("action", type=click.Choice(["show", "verify", "prune", "clear"]), default="show")
@click.option(
    "--days", type=click.FloatRange(0), help=f"prune: entries unused for this long.  [default: {DEFAULT_DAYS}]"
)
@click.option("--max-gb", type=click.FloatRange(0), help="prune: the least recently used, down to this size.")
@json_option
def cache(action: str, days: float | None, max_gb: float | None, as_json: bool) -> None:
    """Show, verify, prune or clear the cache. Verifying deletes corrupt entries."""
    store = Cache(get_cache_directory())
    entries = store.list_entries()
    stages = {entry: _read_stage_name(entry, verify=action == "verify") for entry in entries}
    removed = {
        "show": [],
        "verify": [entry for entry in entries if stages[entry] == CORRUPT_LABEL],
        "prune": _select_stale(entries, DEFAULT_DAYS if days is None and max_gb is None else days, max_gb),
        "clear": entries,
    }[action]
    if action != "show":
        store.remove_entries(removed)
    counts, sizes = Counter[str](), Counter[str]()
    for entry in set(entries) - set(removed):
        counts[stages[entry]] += 1
        sizes[stages[entry]] += entry.size
    if as_json:
        rows = [{"stage": stage, "entries": counts[stage], "bytes": sizes[stage]} for stage in sorted(counts)]
        totals = {"entries": counts.total(), "bytes": sizes.total(), "removed": len(removed)}
        print_json({"folder": str(store.directory), **totals, "stages": rows})
        return
    print_table(
        ["stage", "entries>", "MB>"], ((stage, counts[stage], f"{sizes[stage] / 1e6:,.1f}") for stage in sorted(counts))
    )
    print(f"{counts.total():,} entries, {sizes.total() / 1e6:,.1f} MB, in {store.directory}")
    if action != "show":
        print(f"Deleted {len(removed):,} {'corrupt entries' if action == 'verify' else 'entries'}.")


COMMANDS = [cache]


def _read_stage_name(entry: CacheEntry, *, verify: bool) -> str:
    """Return the stage that produced `entry`, or `CORRUPT_LABEL`."""
    try:
        segment = Segment(entry.path)
        if verify:
            segment.verify()
    except UserError, FileNotFoundError:
        return CORRUPT_LABEL
    return str(segment.metadata["stage"])


def _select_stale(entries: list[CacheEntry], days: float | None, max_gb: float | None) -> list[CacheEntry]:
    cutoff_time = 0 if days is None else time.time() - days * 86400
    cumulative_sizes = accumulate(entry.size for entry in entries)
    return [
        entry
        for entry, total in zip(entries, cumulative_sizes, strict=True)
        if entry.last_used < cutoff_time or (max_gb is not None and total > max_gb * 1e9)
    ]
