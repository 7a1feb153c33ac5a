"""`payoff cache`."""

from typing import Annotated

from typer import Option


def cache(
    clear: Annotated[bool, Option("--clear", help="Delete them. Runs under way are not disturbed.")] = False,
) -> None:
    """List the prepared corpora in the cache, which hold copies of their text."""
    from payoff.data import cache as prepared

    entries = prepared.entries()
    if clear:
        entries = [entry for entry in entries if prepared.remove(entry.folder)]
    for entry in entries:
        print(f"{entry.bytes / 1e6:9,.1f} MB  last used {entry.last_used:%Y-%m-%d}  {entry.description}")
    total = f"{len(entries)} prepared {'corpus' if len(entries) == 1 else 'corpora'}"
    megabytes = sum(entry.bytes for entry in entries) / 1e6
    print(f"{'Deleted ' if clear else ''}{total}, {megabytes:,.1f} MB, in {prepared.cache_folder()}")
