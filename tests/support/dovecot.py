"""A Dovecot test server on 127.0.0.1, with its own configuration and certificate. It runs as any user.

A test module sets `pytest_plugins = ["tests.support.dovecot"]` and marks its tests `imap`.
The `imap_user` fixture is then an empty account, and `create_imap_user(without=["MOVE"])` creates others.
Servers are session-scoped.
"""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
import time
from base64 import b64encode
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
import trustme

from tests.support.dovecot_user import DovecotUser
from tests.support.relay import LOOPBACK

CAPABILITIES = ("IMAP4rev1", "LITERAL+", "LIST-EXTENDED", "SPECIAL-USE", "MOVE", "UIDPLUS", "IDLE")
CONFIG_TEMPLATE = """
base_dir = {root}/run
state_dir = {root}/state
log_path = {root}/log
listen = 127.0.0.1
protocols = imap
default_login_user = {login_user}
default_internal_user = {internal_user}
default_internal_group = {internal_group}
first_valid_uid = 1
ssl = required
ssl_cert = <{root}/server.pem
ssl_key = <{root}/server.pem
auth_failure_delay = 0
auth_username_chars =
mail_location = maildir:~/mail
mail_fsync = never
imap_capability = {capabilities}
mail_plugins = acl quota
rawlog_dir = %h/rawlog
plugin {{
  acl = vfile
  quota = count
  quota_vsizes = yes
}}
auth_mechanisms = plain xoauth2
passdb {{
  driver = oauth2
  mechanisms = xoauth2
  args = {root}/oauth2.conf
  result_failure = return-fail
}}
passdb {{
  driver = passwd-file
  mechanisms = plain
  args = {root}/users/%u
}}
userdb {{
  driver = passwd-file
  args = {root}/users/%u
}}
namespace inbox {{
  inbox = yes
  separator = /
  mailbox Junk {{
    auto = create
    special_use = \\Junk
  }}
  mailbox Everything {{
    special_use = \\All
  }}
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  service_count = 0
  inet_listener imap {{
    port = {starttls_port}
  }}
  inet_listener imaps {{
    port = {tls_port}
  }}
}}
"""
OAUTH_CONFIG_TEMPLATE = """
introspection_mode = local
local_validation_key_dict = fs:posix:prefix={root}/keys/
username_attribute = sub
"""
TOKEN_KEY = b"the key that signs access tokens"
"""XOAUTH2 accepts any unexpired HS256 JWT that is signed with this key and names the user."""


class DovecotServer:
    """A server whose files are under `root`. It does not advertise the capabilities in `without`."""

    def __init__(self, root, without, certificate_hostname):
        # Windows has neither module, and this file is loaded there too.
        import grp
        import pwd

        self.root = root
        self.process = None
        self.ca_file = root / "ca.pem"
        self._user_numbers = itertools.count(1)
        with (
            socket.create_server((LOOPBACK, 0)) as tls_socket,
            socket.create_server((LOOPBACK, 0)) as starttls_socket,
        ):
            self.tls_port, self.starttls_port = tls_socket.getsockname()[1], starttls_socket.getsockname()[1]
        # Dovecot does not read mail or accept logins as root.
        is_root = os.geteuid() == 0
        self._owner = pwd.getpwnam("nobody") if is_root else pwd.getpwuid(os.geteuid())
        root.chmod(0o755)
        for name in ("users", "homes", "keys", "keys/default", "keys/default/HS256"):
            (root / name).mkdir()
            (root / name).chmod(0o755)
        for name, text in [
            ("oauth2.conf", OAUTH_CONFIG_TEMPLATE.format(root=root)),
            ("keys/default/HS256/default", b64encode(TOKEN_KEY).decode()),
        ]:
            (root / name).write_text(text)
            (root / name).chmod(0o644)
        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.ca_file)
        authority.issue_cert(certificate_hostname).private_key_and_cert_chain_pem.write_to_path(
            root / "server.pem"
        )
        (root / "dovecot.conf").write_text(
            CONFIG_TEMPLATE.format(
                root=root,
                capabilities=" ".join(capability for capability in CAPABILITIES if capability not in without),
                tls_port=self.tls_port,
                starttls_port=self.starttls_port,
                login_user="dovenull" if is_root else self._owner.pw_name,
                internal_user="dovecot" if is_root else self._owner.pw_name,
                internal_group="dovecot" if is_root else grp.getgrgid(os.getegid()).gr_name,
            )
        )

    def create_user(self, password="correct horse", name="user", max_message_count=0):
        """Create an account with a unique name and a quota of `max_message_count` messages (0 for none)."""
        user = DovecotUser(self, f"{name}{next(self._user_numbers)}", password)
        user.home.mkdir()
        self.chown_to_mail_user(user.home)
        extra_fields = f"userdb_quota_rule=*:messages={max_message_count}"
        passwd_file = self.root / "users" / user.account.user
        secret = "{PLAIN.HEX}" + password.encode().hex()
        passwd_file.write_text(
            f"{user.account.user}:{secret}:{self._owner.pw_uid}:{self._owner.pw_gid}::{user.home}::{extra_fields}\n"
        )
        passwd_file.chmod(0o644)
        return user

    def chown_to_mail_user(self, path):
        """Make Dovecot's mail user the owner of `path`, if the tests run as root."""
        if os.geteuid() == 0:
            os.chown(path, self._owner.pw_uid, self._owner.pw_gid)

    def start(self):
        with (self.root / "log").open("ab") as log_file:
            self.process = subprocess.Popen(
                [_find_executable(), "-F", "-c", self.root / "dovecot.conf"], stderr=log_file
            )
        self.wait_until_listening()

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def wait_until_listening(self):
        """Wait for the IMAP greeting, or fail the test with Dovecot's log."""
        deadline = time.monotonic() + 20
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                with socket.create_connection((LOOPBACK, self.starttls_port), timeout=20) as probe:
                    if probe.recv(4) == b"* OK":
                        return
            except ConnectionError:
                pass
            time.sleep(0.02)
        pytest.fail(f"Dovecot did not start:\n{(self.root / 'log').read_text()}")


def _find_executable():
    """Return the path of Dovecot 2.3. If it is not installed, fail in CI and skip elsewhere."""
    executable = shutil.which("dovecot") or shutil.which("dovecot", path="/usr/sbin:/usr/local/sbin")
    if executable and subprocess.check_output([executable, "--version"]).startswith(b"2.3."):
        return executable
    fail_or_skip = pytest.fail if os.environ.get("CI") else pytest.skip
    return fail_or_skip("Dovecot 2.3 is not installed (on Debian 12: apt-get install dovecot-imapd)")


@contextmanager
def run_dovecot(without, certificate_hostname):
    """Yield a running `DovecotServer` in a temporary directory."""
    _find_executable()
    # Dovecot's users cannot access pytest's directories, whose paths are also too long for a Unix socket.
    with tempfile.TemporaryDirectory(prefix="dovecot-", ignore_cleanup_errors=True) as directory:
        server = DovecotServer(Path(directory), without, certificate_hostname)
        try:
            server.start()
            yield server
        finally:
            server.stop()


@pytest.fixture(scope="session")
def create_imap_user():
    """Yield an account factory. The server hides the capabilities in `without`, but still implements them."""
    servers = {}
    with ExitStack() as stack:

        def create_user(without=(), certificate_hostname=LOOPBACK, **user_options):
            server_key = (frozenset(without), certificate_hostname)
            if server_key not in servers:
                servers[server_key] = stack.enter_context(run_dovecot(*server_key))
            return servers[server_key].create_user(**user_options)

        yield create_user
        # Each takes a second to stop, so terminate them concurrently.
        for server in servers.values():
            server.process.terminate()


@pytest.fixture
def imap_user(create_imap_user):
    """Return an empty account on a server with all capabilities."""
    return create_imap_user()
