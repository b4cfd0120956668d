"""The child process of message_cost.py: parses one message file under resource limits and prints the cost."""

import re
import resource
import sys
import time
from pathlib import Path

from nbdesk.mail.limits import MB, UnreadableMessageError
from nbdesk.mail.parser import parse_message
from nbdesk.phishing.facts import extract_phishing_facts

MAX_ADDRESS_SPACE_BYTES = 3 << 30
MAX_CPU_SECONDS = 20


def main(message_path: Path) -> None:
    resource.setrlimit(resource.RLIMIT_AS, (MAX_ADDRESS_SPACE_BYTES, MAX_ADDRESS_SPACE_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (MAX_CPU_SECONDS, MAX_CPU_SECONDS))
    raw, start_time = message_path.read_bytes(), time.process_time()
    try:
        message = parse_message(raw)
        extract_phishing_facts([message])
        outcome = "parsed" if message.tags else "read"
    except UnreadableMessageError:
        outcome = "refused"
    (peak_kilobytes,) = re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())
    cpu_seconds = time.process_time() - start_time
    print(f"{len(raw) / MB:7.2f} MB {cpu_seconds:6.2f} s {int(peak_kilobytes) // 1024:5} MB {outcome}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
