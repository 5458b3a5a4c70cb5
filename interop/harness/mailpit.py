"""Mailpit on loopback, which requires STARTTLS and a login, and takes mail for one domain."""

import json
from urllib.request import urlopen

import trustme

from harness import Json
from harness.loopback import free_port, is_listening
from harness.mail import HOST, PASSWORD, USERNAME
from harness.user import User, provided, wait_for


class Mailpit:
    def __init__(self, user: User) -> None:
        self.port, web_port = free_port(), free_port()
        self._api = f"http://{HOST}:{web_port}/api/v1"
        self.ca_file, key_file = user.root / "ca.pem", user.root / "mailpit.pem"
        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.ca_file)
        authority.issue_cert(HOST).private_key_and_cert_chain_pem.write_to_path(key_file)
        (logins := user.root / "logins").write_text(f"{USERNAME}:{PASSWORD}\n")
        options = [
            f"--smtp={HOST}:{self.port}",
            f"--listen={HOST}:{web_port}",
            f"--database={user.root / 'mailpit.db'}",
            f"--smtp-tls-cert={key_file}",
            f"--smtp-tls-key={key_file}",
            f"--smtp-auth-file={logins}",
            r"--smtp-allowed-recipients=@example\.test$",
            "--smtp-require-starttls",
            "--smtp-strict-rfc-headers",
            "--smtp-disable-rdns",
            "--disable-version-check",
        ]
        server = user.start("mailpit", [provided("MAILPIT"), *options])
        server.wait_for("Mailpit", lambda: is_listening(self.port) and is_listening(web_port))

    def get(self, path: str) -> Json:
        with urlopen(self._api + path) as response:
            return dict(json.load(response))

    def latest(self) -> Json:
        wait_for("a mail", lambda: self.get("/messages")["total"])
        return self.get("/message/latest")
