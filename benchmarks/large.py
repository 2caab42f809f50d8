"""The time and memory that very large mail takes on a host."""

from email.message import EmailMessage

from benchmarks.measure import row
from benchmarks.quota import UNLIMITED, far_from_google
from tests.host.renderer.documents import files

RENDERER = "sendless-renderer.service"
ROW = '<tr><td style="color:#333">Order <b>12</b> has shipped to the warehouse.</td><td>9.50</td></tr>\n'


def large(lab):
    misnested = "<p>" + "".join(f"<b id={n}>" for n in range(10_000)) + "<p>x" * 2_500_000
    work = {
        "10 MB of HTML": _mail(f"<table>{ROW * (10**7 // len(ROW))}</table>"),
        "10 MB of HTML that is misnested on purpose": _mail(
            misnested.replace("<p>x" * 200, "<p>x" * 200 + "\n")
        ),
        "A PDF of 500 pages": _mail("See the file.", files.long_pdf()),
        "A spreadsheet of 100,000 rows": _mail("See the file.", files.long_xlsx()),
        "A photo of 48 megapixels": _mail("See the file.", files.png(8000, 6000)),
    }
    with far_from_google(lab, "large", UNLIMITED) as (client, _, account):
        for name, mail in work.items():
            client.restart()
            arguments = {"message_id": lab.google.deliver(account, mail.as_bytes())}
            tool, more = ("read_attachment", {"attachment": 1}) if mail.is_multipart() else ("read", {})
            answer, worker = client.run("gate_watching", RENDERER, tool, arguments | more)
            seconds, gate = client.milliseconds / 1000, client.megabytes(client.agent.gate_service, "VmHWM")
            result = f"{seconds:.1f} s. At most {worker:.0f} MB in the worker and {gate:.0f} MB in the gate."
            row(name, f"{result} {answer.get('problem', '')}")
        row("The renderer when idle", f"{client.megabytes(RENDERER):.0f} MB")


def _mail(html, file=None):
    mail = EmailMessage()
    mail["From"], mail["Subject"] = "buyer@example.org", "Large"
    mail.set_content(html, subtype="html")
    if file:
        mail.add_attachment(file, "application", "octet-stream", filename="file")
    return mail
