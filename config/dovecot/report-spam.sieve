# A user has put a message into Junk.
require ["copy", "environment", "imapsieve", "variables", "vnd.dovecot.pipe"];

# Flagged mail that is uploaded, as in a migration, would teach filterd its own verdict.
if allof (environment :is "imap.cause" "APPEND", header :is "X-Spam-Flag" "YES") {
  stop;
}

if environment :matches "imap.user" "*" {
  pipe :copy "filterd-report" ["spam", "${1}"];
}
