"""The Sieve rules of a site that had some before filterd came. @HOME@ stands for the folder that holds FILES."""

CONFIG = {
    "2.3": """
service imap {
  extra_groups = dovecot,news
}
protocol imap {
  mail_plugins = $mail_plugins imap_sieve
}
plugin {
  sieve_plugins = sieve_imapsieve sieve_extprograms
  sieve_extensions = +vnd.dovecot.pipe +special-use -environment
  sieve_global_extensions = +editheader
  sieve_pipe_bin_dir = @HOME@/site
  sieve_before = @HOME@/site/before.sieve
  sieve_default = @HOME@/site/default.sieve
  sieve_after = @HOME@/site/after.sieve
  imapsieve_mailbox1_name = Junk
  imapsieve_mailbox1_causes = COPY
  imapsieve_mailbox1_before = file:@HOME@/site/in.sieve
  imapsieve_mailbox2_name = *
  imapsieve_mailbox2_from = Junk
  imapsieve_mailbox2_causes = COPY
  imapsieve_mailbox2_before = file:@HOME@/site/out.sieve
}
""",
    "2.4": """
service imap {
  extra_groups = dovecot news
}
sieve_plugins = sieve_imapsieve sieve_extprograms
sieve_extensions {
  vnd.dovecot.pipe = yes
  special-use = yes
  environment = no
}
sieve_global_extensions = editheader
sieve_pipe_bin_dir = @HOME@/site
protocol imap {
  mail_plugins = imap_sieve
  sieve_global_extensions = editheader
}
sieve_script before {
  type = before
  path = @HOME@/site/before.sieve
}
sieve_script default {
  type = default
  path = @HOME@/site/default.sieve
}
sieve_script after {
  type = after
  path = @HOME@/site/after.sieve
}
mailbox Junk {
  sieve_script in {
    type = before
    cause = copy
    path = @HOME@/site/in.sieve
  }
}
imapsieve_from Junk {
  sieve_script out {
    type = before
    cause = copy
    path = @HOME@/site/out.sieve
  }
}
""",
}
_FILE = 'require ["fileinto", "mailbox"{1}];\nif header :contains "Subject" "to-{0}" {{ fileinto :create "{0}"; }}\n'
FILES = {
    "site/before.sieve": _FILE.format("before", ', "editheader"'),
    "site/default.sieve": _FILE.format("default", ""),
    "site/after.sieve": _FILE.format("after", ""),
    "site/in.sieve": 'require ["copy", "vnd.dovecot.pipe"];\npipe :copy "note" ["in"];\n',
    "site/out.sieve": 'require ["copy", "vnd.dovecot.pipe"];\npipe :copy "note" ["out"];\n',
    "site/note": '#!/bin/sh\ncat >/dev/null\necho "$1" >>@HOME@/site/calls\n',
}
# Two scripts of a user's.
RESCUE = 'require "fileinto";\nif header :contains "Subject" "rescued" { fileinto "INBOX"; }\n'
USERS_EXTENSIONS = 'require ["fileinto", "mailbox", "special-use", "vnd.dovecot.pipe"];\nfileinto :create "own";\n'
