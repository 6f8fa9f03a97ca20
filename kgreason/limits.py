"""The largest inputs that are accepted. Each is well above real use; docs/own-data.md lists them."""

from kgreason.errors import InputError

MIN_CHOICES = 2
MAX_CHOICES = 26
"""One for each letter."""

MAX_QUESTION_CHARACTERS = 20_000
"""With its context. MedQA's longest question has under 5,000."""

MAX_CHOICE_CHARACTERS = 5_000
"""PIQA's longest development choice has under 1,500."""

MAX_RELATIONS = 1_000
"""Distinct relations in a graph. ConceptNet has 17 after merging, and FB15k-237 has 237."""

MAX_UPLOAD_BYTES = 200 * 2**20
"""A file given to the dashboard."""

MAX_FILE_BYTES = 2**30
"""A table on disk. ConceptNet's own file is streamed, so neither this limit nor the next two apply to it."""

MAX_UNPACKED_BYTES = 2**30
"""What a gzip, zip, xlsx or Parquet file expands to."""

MAX_ROWS = 20_000_000
"""Rows in a table. English ConceptNet has 3.4 million."""

MAX_COLUMNS = 1_000
"""Different keys among the records of a JSON file."""


def check_limit(what: str, amount: int, limit: int, unit: str, fix: str) -> None:
    """Refuse an `amount` over `limit`, as in "`what` has 30 `unit`, and the limit is 26. `fix`"."""
    if amount > limit:
        raise InputError(f"{what} has {amount:,} {unit}, and the limit is {limit:,}. {fix}")
