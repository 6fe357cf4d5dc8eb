dnl The same for Sendmail. Add the last line to sendmail.mc, rebuild sendmail.cf and restart Sendmail.
dnl While filterd is down, mail flows unfiltered. With F=T after the socket, senders keep it and try again.
INPUT_MAIL_FILTER(`filterd', `S=inet:11381@127.0.0.1, T=C:30s;S:30s;R:60s;E:5m')dnl
