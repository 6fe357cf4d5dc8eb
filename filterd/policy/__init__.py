"""From evidence and lists to one Decision.

`scorer` gives a message its verdict, by the model, the `lists` and the recipient's `choices` and `correspondents`,
which are in the `personal_table`. A rule that helps a sender asks for `proof`. `decision` says what a door then does.
Three say what to believe of a header: `signatures` of DKIM, `sent` of a user's own mail, and `other_filters`.
Every rule about the treatment of mail belongs here. It may use the settings, `mail` and `model`, and does no I/O.
"""
