"""Upstream's two safety profiles, limited to the commands that the stand-in knows."""

_READS = """
    version schema search auth.list auth.status config.get drive.ls gmail.search gmail.get gmail.attachment
    gmail.messages.search gmail.thread.get gmail.labels.list gmail.drafts.list gmail.drafts.get
"""
_WRITES = """
    gmail.messages.modify gmail.thread.modify gmail.labels.create gmail.archive gmail.mark-read gmail.unread
    gmail.drafts.create gmail.drafts.update
"""
_DENIED = """
    send login auth.add auth.remove auth.credentials.set auth.tokens.import auth.tokens.export config.set
    gmail.send gmail.forward gmail.autoreply gmail.trash gmail.drafts.send gmail.drafts.delete gmail.settings
    gmail.autoforward gmail.filters gmail.forwarding gmail.sendas gmail.vacation
"""

# The allow rules, then the deny rules.
PRESETS = {
    "readonly": (_READS.split(), (_DENIED + _WRITES).split()),
    "agent-safe": ((_READS + _WRITES).split(), _DENIED.split()),
}
