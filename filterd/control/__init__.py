"""Requests to the learner: their types, and the clients and the server of the socket in the state folder.

It carries requests and decides nothing. It may use `values`, `mail` and `log`, but not the learner itself, which the
server is handed. Only the state folder's owner and root can connect.
"""
