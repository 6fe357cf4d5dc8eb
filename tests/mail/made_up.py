"""Small made-up messages, and what is read of them."""

from filterd.mail.read import read

TOP = b"From: Front Desk <desk@example.com>\r\nSubject: Hello\r\n"


def part(kind, content, *fields):
    content = content.encode() if isinstance(content, str) else content
    return "".join(f"{line}\r\n" for line in (f"Content-Type: {kind}", *fields, "")).encode() + content


def multipart(subtype, *parts, boundary="cut"):
    body = b"".join(b"--%b\r\n%b\r\n" % (boundary.encode(), each) for each in parts)
    return part(f'multipart/{subtype}; boundary="{boundary}"', body + f"--{boundary}--\r\n".encode())


def excerpt(entity):
    return read(TOP + entity).excerpt


def shown(entity):
    """The text of the excerpt, after the Subject."""
    return excerpt(entity).text.decode().removeprefix("Hello").strip()


def rendered(html):
    return shown(part("text/html; charset=utf-8", html))
