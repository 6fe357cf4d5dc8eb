# A user has put a message into Junk.
require ["copy", "environment", "imapsieve", "variables", "vnd.dovecot.pipe"];

# Dovecot 2.3 also runs this for folders whose names only begin the same way.
if not environment :is :comparator "i;octet" "imap.mailbox" "Junk" {
  stop;
}

# Flagged mail that is uploaded, as in a migration, would teach filterd its own verdict.
if allof (environment :is "imap.cause" "APPEND", header :is "X-Spam-Flag" "YES") {
  stop;
}

if environment :matches "imap.user" "*" {
  pipe :copy "filterd-report" ["spam", "${1}"];
}
