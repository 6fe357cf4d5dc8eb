"""From evidence and lists to one Decision.

`scorer` gives a message its verdict, by the model and the `lists`. `decision` says what a door then does with it.
Every rule about the treatment of mail belongs here. It may use the settings, `mail` and `model`, and does no I/O.
"""
