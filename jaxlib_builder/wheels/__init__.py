"""The wheel format: metadata, RECORD and the archive."""
