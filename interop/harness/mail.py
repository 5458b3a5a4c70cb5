"""A real SMTP server on loopback, with a certificate authority of its own."""

import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from email import message_from_bytes, policy
from email.message import EmailMessage
from pathlib import Path
from queue import Queue

import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import SMTP, AuthResult, Envelope, LoginPassword, Session

from harness.user import PATIENCE_SECONDS

HOST, USERNAME, PASSWORD = "127.0.0.1", "rota", "a-password-for-this-test"


@dataclass
class Mail:
    recipients: list[str]
    message: EmailMessage
    logged_in: bool


@dataclass
class Mailbox:
    port: int
    ca_file: Path
    refusals_left: int = 0
    offered: Queue[Mail] = field(default_factory=Queue)

    async def handle_DATA(self, _: SMTP, session: Session, envelope: Envelope) -> str:
        message = message_from_bytes(envelope.original_content or b"", policy=policy.default)
        self.offered.put(Mail(envelope.rcpt_tos, message, bool(session.authenticated)))
        self.refusals_left -= 1
        return "451 try later" if self.refusals_left >= 0 else "250 taken"

    def next(self) -> Mail:
        return self.offered.get(timeout=PATIENCE_SECONDS)


def _check_login(*exchange: object) -> AuthResult:
    is_right = exchange[-1] == LoginPassword(USERNAME.encode(), PASSWORD.encode())
    return AuthResult(success=is_right, handled=False)


@contextmanager
def mail_server(folder: Path, tls: str) -> Iterator[Mailbox]:
    """`tls` is `starttls`, `implicit` or `none`."""
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(HOST).configure_cert(context)
    with socket.create_server((HOST, 0)) as free:
        mailbox = Mailbox(port=free.getsockname()[1], ca_file=folder / "ca.pem")
    authority.cert_pem.write_to_path(mailbox.ca_file)
    server = Controller(
        mailbox,
        hostname=HOST,
        port=mailbox.port,
        server_hostname="mail.test",
        ssl_context=context if tls == "implicit" else None,
        tls_context=context if tls == "starttls" else None,
        require_starttls=tls == "starttls",
        auth_require_tls=tls == "starttls",
        authenticator=_check_login,
    )
    server.start()
    try:
        yield mailbox
    finally:
        server.stop()
