"""Everything that looks at the bytes of a message.

`read` turns them into an id and an excerpt, `stamp` puts verdict fields on them, and `unwrap` takes attached messages
out of them. These are functions from values to values: they do no I/O, and use no other package of filterd.
"""
