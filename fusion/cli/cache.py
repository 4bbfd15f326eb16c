"""The commands `cache info` and `cache clear`."""

import typer
from rich.filesize import decimal

import fusion

app = typer.Typer(help="Show or empty the feature cache.", no_args_is_help=True)


@app.command()
def info() -> None:
    """Show where the cache is, and how much it holds."""
    found = fusion.cache_info()
    print(f"{found.folder} holds {_amount(found)}.")


@app.command()
def clear() -> None:
    """Remove the cached features. Files that fusion did not write stay."""
    found = fusion.clear_cache()
    print(f"Removed {_amount(found)} from {found.folder}.")


def _amount(found: "fusion.CacheInfo") -> str:
    entries = f"{found.entries:,} {'entry' if found.entries == 1 else 'entries'}"
    strays = f" and {found.temporary_files:,} temporary" if found.temporary_files else ""
    return f"{entries}{strays} ({decimal(found.bytes)})"
