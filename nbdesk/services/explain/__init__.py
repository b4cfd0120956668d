"""Evidence for verdicts, and the data of Overview and Words."""
