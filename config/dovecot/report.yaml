# The settings of `filterd report` when Dovecot runs it. They are apart from the daemon's, which may hold secrets.
http:
  listen: 127.0.0.1:11380
feedback:
  token_file: /etc/dovecot/filterd/report-token
  spool: /var/spool/filterd # the daemon's settings must name it too
