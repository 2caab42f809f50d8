"""A heuristic for account-security mail: one-time codes, password resets and sign-in links.

It reads every version of the body, with hidden text and link targets, since a forward includes them all.
"""

import html
import re

from sendless.host.mail.message import Message

_MAX_SOURCE = 300_000  # characters of markup in each body: a code can follow a long style sheet
_MAX_TEXT = 6000  # characters of text in each body: such mail has its code or link near the top
_MAX_DISTANCE = 120

# This runs inside the gate, where it must take linear time. An HTML5 parser does not guarantee that.
_MARKUP = re.compile(r"<style\b(?:[^<]++|<(?!/style))*+|<[^<>]*+>", re.IGNORECASE)
_INVISIBLE = re.compile("[\u00ad\u034f\u200b-\u200f\u2060\ufeff]")
_LINK = re.compile(r"https?://[^\s\"'<>]{1,2000}+")

# In a subject, one of these is enough. In a body, it takes a code or a link as well.
_CODE_PHRASES = re.compile(
    r"\b(?:(?:verification|security|confirmation|authentication|authori[sz]ation|log ?-?in|sign ?-?in"
    r"|recovery|backup|activation|reset|2fa|mfa|guard|single.use|temporary) (?:code|pin)s?\b"
    r"|one.?time (?:pass ?)?(?:code|password|pin)|otp\b|passcode|is your (?:\w+ ){0,3}code\b"
    r"|(?:bestätigungs|sicherheits|verifizierungs|anmelde|einmal)-?code|einmal(?:passwort|kennwort)"
    r"|c[oó]d(?:e|igo|ice) d[ei] (?:v[ée]rifica|s[ée]curit|segur|sicurezza|conf[ie]rm|connexion|acc?ess?o)"
    r"|(?:verificatie|beveiligings|inlog)code|kod weryfikacyjny|код (?:подтверждения|для входа))"
    r"|验证码|驗證碼|認証コード|確認コード|ワンタイム|인증 ?(?:번호|코드)|رمز التحقق"
)
_LINK_PHRASES = re.compile(
    r"\b(?:(?:reset|recover|forgot(?:ten)?|change|choose|set|create) (?:\w+ ){0,3}password\b"
    r"|password (?:reset|recovery|assistance)|temporary password|account recovery|recover your account"
    r"|(?:magic|sign ?-?in|log ?-?in|verification|activation) link"
    r"|(?:link|button|here|below) to (?:\w+ )?(?:sign|log) ?-?in\b"
    r"|(?:verify|confirm) (?:your|this) (?:\w+ ){0,2}(?:e-?mail|account|identity|sign-?in|login|device)\b"
    r"|(?:passwort|kennwort)\w* (?:\w+ )?zurück|anmeldelink|wachtwoord (?:opnieuw|herstel|reset)"
    r"|(?:réinitialis|restablec|recupera|redefini|reimposta)\w* (?:\w+ ){0,2}"
    r"(?:mot de passe|contraseña|senha|password)|(?:сброс|восстановлени)\w* парол)"  # noqa: RUF001
    r"|重置密码|密码重置|重設密碼|パスワード.?(?:再設定|リセット)|비밀번호 재설정"
)
_WEAK_CODE_PHRASES = re.compile(
    r"\b(?:your (?:\w+ )?(?:code|pin)(?: is\b|:)|(?:enter|use) (?:this|the following) code)"
)
_CODE = re.compile(
    r"(?<![0-9a-z])(?:\d{4,10}|\d{3}[ -]\d{3}|(?:\d ){5}\d"
    r"|(?=[a-z-]{0,8}\d)[a-z0-9]{3,5}-?[a-z0-9]{2,5})(?![0-9a-z])"
)
_DIGITS = re.compile(r"(?<![\w$€£])(?:\d{4,8}|\d{3}[ -]\d{3})\b")
_SECRET_LINK = re.compile(
    r"(?:reset|forgot|recover)[-_/]?pass|passw(?:or)?ds?[-_/]?reset|magic[-_]?(?:link|login)|oobcode="
    r"|(?:reset|login|signin|confirmation)[-_]?(?:password_)?token=|/(?:log|sign)[-_]?in\b.{0,80}[?&]token="
)
_TOKEN = re.compile(r"[\w-]{16}")


def is_account_security(message: Message) -> bool | None:
    """None for a message that could not be read."""
    subject = _normalize(message.subject[:_MAX_TEXT])
    if _CODE_PHRASES.search(subject) or _LINK_PHRASES.search(subject):
        return True
    for body in message.bodies:
        source = body.content[:_MAX_SOURCE]
        text = _normalize(html.unescape(_MARKUP.sub(" ", source)) if body.kind == "html" else source)
        links = [link.lower() for link in _LINK.findall(source)[:200]]
        if _has_code(f"{subject} {text}") or _has_login_link(text, links):
            return True
    return None if message.unreadable else False


def _normalize(text: str) -> str:
    return " ".join(_INVISIBLE.sub("", text).split(maxsplit=_MAX_TEXT))[:_MAX_TEXT].lower()


def _has_code(text: str) -> bool:
    return any(
        code.search(text[max(found.start() - _MAX_DISTANCE, 0) : found.end() + _MAX_DISTANCE])
        for phrases, code in ((_CODE_PHRASES, _CODE), (_WEAK_CODE_PHRASES, _DIGITS))
        for found in phrases.finditer(text)
    )


def _has_login_link(text: str, links: list[str]) -> bool:
    """A sign-in link contains a long random token, unlike a link to a help page."""
    if not links and "temporary password" not in text:
        return False
    secret = [link for link in links if any(map(_is_random, _TOKEN.findall(link)))]
    if not _LINK_PHRASES.search(text):
        return any(map(_SECRET_LINK.search, secret))
    return bool(secret) or "temporary password" in text or any("=" in link for link in links)


def _is_random(word: str) -> bool:
    return any(map(str.isdigit, word)) or "-" not in word
