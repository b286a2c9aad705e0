"""Lab values: matching them to spectra, scoring what was published, and learning from them."""

MAX_TABLE_BYTES = 16 * 2**20
MAX_ROWS = 20_000
