"""Container formats that embed mail in a MIME part: S/MIME, OpenPGP, TNEF, .msg, RTF and iCalendar."""
