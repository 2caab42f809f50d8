"""Made-up mail of the sizes and kinds that an inbox gets. It is the same in every run."""

import random
from email.message import EmailMessage
from itertools import count

WORDS = ("the", "a", "our", "order.", "invoice,", "date:", "plan?", "team", "will", "and/or", "it\u2019s")
# Of every ten new messages.
KINDS = (
    "reply",
    "newsletter",
    "letter",
    "reply",
    "letter",
    "newsletter",
    "file",
    "reply",
    "newsletter",
    "letter",
)


class Postman:
    def __init__(self, google, account):
        self._google, self._account = google, account
        self._random, self._numbers = random.Random(1), count()

    def inbox(self, size, labels=("INBOX", "UNREAD")):
        """The ids, each with its kind. A reply is the third message of a thread whose start is archived."""
        kinds = [KINDS[number % len(KINDS)] for number in range(size)]
        return {self.thread(3, labels) if kind == "reply" else self.one(kind, labels): kind for kind in kinds}

    def thread(self, length, labels=("INBOX", "UNREAD")):
        """The id of the last message. Each quotes the one before, and every second one is the owner's."""
        subject, parent, earlier = self._words(5), {}, ""
        for left in reversed(range(length)):
            text, own = (
                self._words(80),
                {"From": self._account, "To": "buyer@example.org"} if left % 2 else {},
            )
            mail = self._mail(Subject=subject, **parent, **own)
            quoted = earlier and f"\n\nOn Monday, they wrote:\n> {earlier}"
            mail.set_content(text + quoted)
            quoted = earlier and f"<div>On Monday, they wrote:</div><blockquote>{earlier}</blockquote>"
            mail.add_alternative(f"<div>{text}</div>{quoted}", subtype="html")
            last = self._deliver(mail, ["SENT"] if own else [] if left else labels)
            parent, earlier = {"In-Reply-To": mail["Message-ID"]}, text
        return last

    def one(self, kind, labels=("INBOX", "UNREAD")):
        mail = self._mail(**({"List-Id": "<news.example.org>"} if kind == "newsletter" else {}))
        mail.set_content(text := "Your verification code is 481516." if kind == "code" else self._words(150))
        mail.add_alternative(
            self._newsletter() if kind == "newsletter" else f"<div>{text}</div>", subtype="html"
        )
        if kind == "file":
            mail.add_attachment(self._random.randbytes(200_000), "application", "pdf", filename="invoice.pdf")
        return self._deliver(mail, labels)

    def draft(self):
        mail = self._mail(From=self._account, To="buyer@example.org")
        mail.set_content(self._words(80))
        self._google.add_draft(self._account, mail.as_bytes())

    def _mail(self, **headers):
        number, mail = next(self._numbers), EmailMessage()
        for name in (
            "Received",
            "Received",
            "ARC-Seal",
            "ARC-Message-Signature",
            "DKIM-Signature",
            "X-Received",
        ):
            mail[name] = " ".join(self._random.randbytes(30).hex() for _ in range(8))
        usual = {
            "Authentication-Results": "mx.google.com; dkim=pass; dmarc=pass header.from=example.org",
            "From": f"Buyer {number} <buyer{number}@example.org>",
            "To": self._account,
            "Subject": self._words(5),
            "Date": "Tue, 01 Sep 2026 10:00:00 +0200",
            "Message-ID": f"<{number}@example.org>",
        }
        for name, value in (usual | headers).items():
            mail[name] = value
        return mail

    def _newsletter(self):
        """About 45 KB of nested tables, with twenty inline styles that no other message has."""
        styles = [
            f"font-family:Helvetica,Arial,sans-serif;font-size:{12 + number % 9}px;line-height:24px;"
            f"color:#{self._random.randrange(0x60):02x}3344;padding:{number}px"
            for number in range(20)
        ]

        def item(number):
            cell, left, right, title, text, link = (styles[(number % 4 * 5 + each) % 20] for each in range(6))
            return (
                f'<tr><td style="{cell}"><table width="100%" role="presentation"><tr><td style="{left}">'
                f'<img src="https://example.org/{number}.png" width="120" alt=""></td><td style="{right}">'
                f'<h2 class="c{number}" style="{title}">{self._words(5)}</h2>'
                f'<p style="{text}">{self._words(40)}</p>'
                f'<a href="https://example.org/c/{self._random.randbytes(60).hex()}" style="{link}">More</a>'
                "</td></tr></table></td></tr>"
            )

        sheet = "".join(f".c{number} {{ margin: {number}px }} " for number in range(40))
        rows = "".join(map(item, range(36)))
        return f"<html><head><style>{sheet}</style></head><body><table>{rows}</table></body></html>"

    def _words(self, length):
        return " ".join(self._random.choices(WORDS, k=length))

    def _deliver(self, mail, labels):
        return self._google.deliver(self._account, mail.as_bytes(), list(labels))
