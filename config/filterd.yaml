# /etc/filterd/filterd.yaml: filterd beside Postfix. docs/settings.md lists every setting.

state: /var/lib/filterd
workers: 1

milter:
  listen: 127.0.0.1:11381 # Postfix asks for verdicts here

# For each recipient's own verdict: see docs/dovecot.md.
delivery:
  listen: 127.0.0.1:11383 # Postfix delivers here,
  relay: 127.0.0.1:24 # and this is Dovecot's LMTP

# For report addresses, and for Postfix's proxy hooks. If you use neither, write `smtp: false` instead.
smtp:
  listen: 127.0.0.1:10025 # Postfix sends mail here,
  relay: 127.0.0.1:10026 # and a proxy hook gets it back here

http:
  listen: 127.0.0.1:11380 # the API, /metrics and the review page

# observe adds only X-Filterd; headers adds the X-Spam fields too; reject also refuses clear spam.
action: headers

feedback:
  spool: /var/spool/filterd # where reports wait while filterd is down; the systemd unit makes the folder

# For Exim, spamc and Haraka:
#spamd: {listen: 127.0.0.1:783}

# For rspamc, OpenSMTPD and Rspamd's other clients:
#rspamd: {listen: 127.0.0.1:11333}

# One model for several hosts:
#database: postgresql://filterd@db.example.org/filterd
