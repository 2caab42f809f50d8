"""Raw mail, written out by hand so that a test can also get it wrong."""

import hashlib


def part(content_type, body, headers=""):
    head = f"Content-Type: {content_type}\r\n" + (f"{headers}\r\n" if headers else "")
    return head.encode() + b"\r\n" + (body if isinstance(body, bytes) else body.encode())


def multipart(subtype, *parts):
    boundary = hashlib.sha256(b"".join(parts)).hexdigest()[:16].encode()
    body = b"".join(b"--%s\r\n%s\r\n" % (boundary, each) for each in parts) + b"--%s--" % boundary
    return part(f"multipart/{subtype}; boundary={boundary.decode()}", body)


def plain(text):
    return part("text/plain; charset=utf-8", text)


def html(text):
    return part("text/html; charset=utf-8", text)


def mail(content, subject="Hello", sender="Sales <sales@example.net>", headers=""):
    head = f"From: {sender}\r\nTo: ops@example.com\r\nSubject: {subject}\r\n"
    return (head + (f"{headers}\r\n" if headers else "") + "MIME-Version: 1.0\r\n").encode() + content
