"""What stands behind every door, whatever its protocol.

`core` checks a message and passes on a report. `reader`, `budget` and `throttle` bound what mail may cost, and
`serving` and `connection` hold a door's clients to the limits and let them finish at a stop. It may use `policy`,
`control` and `store`, and knows no door.
"""
