"""What stands behind a door."""
