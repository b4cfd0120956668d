"""A Thunderbird IMAP folder on disk, written in the layout that Thunderbird 153 uses."""

READ, STARRED, OFFLINE, IMAP_DELETED = 0x1, 0x4, 0x80, 0x200000
SEPARATOR = b"From - Sun Jan 10 12:29:00 2027\r\n"
SUMMARY_HEADER = b"""// <!-- <mdb:mork:z v="1.4"/> -->
< <(a=c)> // (f=iso-8859-1)
  (80=ns:msg:db:row:scope:msgs:all)(83=message-id)(88=flags)(BC=storeToken)(96=ns:msg:db:table:kind:msgs)
  (9F=ns:msg:db:row:scope:dbfolderinfo:all)(A0=ns:msg:db:table:kind:dbfolderinfo)(A1=numMsgs)(AE=onlineName)
  (A4=expungedBytes)(B2=ns:msg:db:row:scope:pending:all)(B3=ns:msg:db:table:kind:pending)>
{1:^80 {(k^96:c)(s=9)} }
{1:^9F {(k^A0:c)(s=9)} [1(^AE=INBOX)(^A1=0)]}
"""


def create_message(number, status="0001"):
    """Return the message identified by `number`, with `status` as its X-Mozilla-Status."""
    return (
        f"X-Mozilla-Status: {status}\r\nX-Mozilla-Status2: 00000000\r\nFrom: ann@example.org\r\n"
        f"Subject: Note {number}\r\nMessage-ID: <{number}$a)@example.org>\r\n\r\nText {number}\r\n"
    ).encode()


class ImapFolder:
    """An mbox or maildir in the directory `profile`, with its .msf summary."""

    def __init__(self, profile, name, *, is_maildir=False):
        self.path = profile / "ImapMail" / "imap.example.org" / name
        self.summary_path = self.path.with_name(f"{name}.msf")
        self._is_maildir, self._tokens = is_maildir, {}
        self._message_count = self._expunged_bytes = self._group_id = 0
        (self.path / "cur" if is_maildir else self.path.parent).mkdir(parents=True, exist_ok=True)
        self.summary_path.write_bytes(SUMMARY_HEADER)

    def commit_changes(self, changes):
        """Append the Mork text `changes` and the folder's counters to the summary as one transaction."""
        self._group_id += 1
        folder_info = f"[1:^9F(^A1={self._message_count:x})(^A4={self._expunged_bytes:x})]"
        with self.summary_path.open("a") as file:
            file.write(
                f"\n@$${{{self._group_id:X}{{@\n{changes}\n{folder_info}\n@$$}}{self._group_id:X}}}@\n"
            )

    def store_message(self, number):
        """Write message `number` without updating the summary."""
        if self._is_maildir:
            self._tokens[number] = f"1799584160.M{number}P1Q1.host.eml"
            (self.path / "cur" / self._tokens[number]).write_bytes(create_message(number))
        else:
            with self.path.open("ab") as file:
                self._tokens[number] = file.tell()
                file.write(SEPARATOR + create_message(number) + b"\r\n")

    def add(self, number, flags=0, *, is_pending=False):
        """Write message `number` and list it in the summary with `flags`."""
        self.store_message(number)
        self._message_count += not is_pending
        table = "1:^B2 {(k^B3:c)(s=9)}" if is_pending else "1:^80 {(k^96:c)(s=9)}"
        cells = f"(^88={flags | OFFLINE:x})(^83^{number + 256:X})(^BC={self._tokens[number]})"
        self.commit_changes(
            f"<({number + 256:X}\n  ={number}\\$a\\)@example.org)>{{{table} [{number:X}{cells}]}}"
        )

    def set_flags(self, number, flags):
        self.commit_changes(f"[{number:X}:^80(^88={flags | OFFLINE:x})]")

    def remove(self, number):
        """Remove message `number` from the summary only, as Thunderbird does until compaction."""
        self._message_count -= 1
        self._expunged_bytes += len(create_message(number))
        self.commit_changes(f"{{1:^80 {{(k^96:c)(s=9)}} -\n  [-{number:X}]}}")
