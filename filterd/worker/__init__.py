"""What stands behind every door, whatever its protocol.

`core` checks a message and passes on a report. `reader`, `budget` and `throttle` bound what mail may cost, and
`serving`, `connection` and `http` hold a door's clients to the limits and let them finish at a stop. `proof` checks
DKIM and SPF, `outgoing` notices a run of spam, and `attempts` records mail that ends before it is scored. It may use
the layers below it, and knows no door.
"""
