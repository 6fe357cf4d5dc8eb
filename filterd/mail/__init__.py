"""From the bytes of a message to values, and back. Nothing here does I/O."""
