"""From evidence and lists to what is done with a message. No I/O."""
