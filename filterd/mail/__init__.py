"""Everything that looks at the bytes of a message.

`read` turns them into an id and an excerpt, and `stamp` puts verdict fields on them. These are functions from values to
values: they do no I/O, and use no other package of filterd.
"""
