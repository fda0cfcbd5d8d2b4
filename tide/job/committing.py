"""What follows the commit of a state, whoever made it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from tide.errors import StateBusyError
from tide.files.locating import locate
from tide.job.options import Path
from tide.job.publishing.output import Output
from tide.state.ledger import Ledger
from tide.state.manifest import Manifest


def finish(ledger: Ledger, manifest: Manifest, out: Path | None, spark: Any) -> None:
    """Publish what a commit has staged and remove what it supersedes, or do what is left of that."""
    if not manifest.number:
        return
    # The output may have moved, with its staged files, since they were committed.
    outputs = [Output(*locate(path, spark, True)) for path in (manifest.out, out) if path]
    for output in {output.url: output for output in outputs}.values():
        if manifest.staged:
            output.publish(manifest.staged)
        output.sweep(manifest.name, manifest.number)
    ledger.clean(manifest)


@contextmanager
def attempting(ledger: Ledger, number: int, attempt: str) -> Iterator[None]:
    """Remove what an attempt on the commit after `number` has written to a state, if the work inside fails."""
    with ledger.guard(number):
        existed = ledger.files.find(ledger.root)
        try:
            yield
        except BaseException:
            with suppress(Exception):  # the first failure is the one to tell of
                ledger.files.remove(f"{ledger.data}/{attempt}")
                for folder in () if existed else (ledger.data, ledger.root):
                    ledger.files.prune(folder)
            raise


def commit(ledger: Ledger, manifest: Manifest, attempt: str, output: Output | None = None) -> None:
    """Commit a drafted manifest. If another run has been quicker, remove what was written and staged for it."""
    try:
        ledger.commit(manifest, attempt)
    except StateBusyError:  # after any other failure it may have committed, so its files must stay
        ledger.files.remove(f"{ledger.data}/{attempt}")
        if output:
            output.discard(manifest.staged)
        raise
