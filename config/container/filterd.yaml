# filterd in a container. docs/settings.md lists every setting.
# Other containers can reach these doors. Publish only the HTTP door, and that only on the host's loopback.

smtp: false
http: {listen: 0.0.0.0:11380}
milter: {listen: 0.0.0.0:11381}
rspamd: {listen: 0.0.0.0:11333}

# observe adds only X-Filterd; headers adds the X-Spam fields too; reject also refuses clear spam.
action: headers
