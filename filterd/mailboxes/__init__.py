"""Mail where people keep it: a Maildir, an mbox, a folder of either or of messages, or one message, compressed or not.

    messages = list(find(path, skip=print))     # cheap handles: shuffle them, sort them by time, pickle them
    raw = messages[0].read()

`imap` speaks to an IMAP account, `account` finds its mail, and `importing` has the learner learn what was found.
Nothing here changes a mailbox, and memory does not grow with the size of the mail. It may use the settings, `mail`,
`control`, `policy`, `store` and the reader of `worker`, but no door and not the learner itself.
"""

from filterd.mailboxes.stored import Stored, Unreadable
from filterd.mailboxes.walk import find

__all__ = ["Stored", "Unreadable", "find"]
