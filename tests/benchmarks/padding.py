"""Recall of real spam that is padded with 7,000 characters of ham text, for each hiding technique.

python -m tests.benchmarks.padding CORPORA
"""

import argparse
import base64
import random
import re
import tempfile
from html import escape
from pathlib import Path

import numpy as np

from nbdesk.core.enums import Verdict
from nbdesk.mail.parser import parse_message
from tests.benchmarks import corpora
from tests.benchmarks.corpus_library import CorpusLibrary
from tests.mail.html import hidden_text_cases

PADDING_LENGTH = 7_000
MIN_RELATIVE_RECALL = 0.95
CONTENT_HEADER_PATTERN = re.compile(rb"^Content-[\w-]+:.*\n(?:[ \t].*\n)*", re.IGNORECASE | re.MULTILINE)
SENTENCE_PATTERN = re.compile(r"[A-Z][a-z]*(?:,? [a-z']+){7,30}\.")
# Padding that the user can see. `MIN_RELATIVE_RECALL` does not apply to visible prose.
VISIBLE_TEMPLATES = {
    "blank lines": "<pre>" + " \n" * PADDING_LENGTH + "</pre>",
    "blank letters": "\u3164\u2800" * PADDING_LENGTH,
    "punctuation": ". - " * PADDING_LENGTH,
    "prose in sight": "<p>TEXT</p>",
}


def replace_body(raw: bytes, html: str) -> bytes:
    """Return a message with the headers of `raw` and `html` as its body."""
    head = CONTENT_HEADER_PATTERN.sub(b"", raw.replace(b"\r\n", b"\n").partition(b"\n\n")[0] + b"\n")
    content_headers = b"Content-Type: text/html; charset=utf-8\nContent-Transfer-Encoding: base64\n\n"
    return head + content_headers + base64.encodebytes(html.encode())


def generate_padding(sentences: list[str], rng: random.Random) -> str:
    """Return random `sentences`, joined to at least `PADDING_LENGTH` characters."""
    text = ""
    while len(text) < PADDING_LENGTH:
        text += rng.choice(sentences) + " "
    return text


def measure_padding(corpus: corpora.Corpus, work_directory: Path, sample_count: int) -> None:
    """Train on the first two thirds of `corpus`, and print the recall of padded spam from the last third."""
    train_indices, test_indices = np.split(np.arange(len(corpus)), [len(corpus) * 2 // 3])
    with CorpusLibrary(corpus, work_directory) as library:
        library.import_messages(train_indices)
        library.label_messages(library.filter_imported(train_indices))
        classifier = library.training.train().classifier
    assert classifier is not None
    rng, sentences, spam = random.Random(0), [], []
    for index in test_indices:
        raw = corpus.files[index].read_bytes()
        text = parse_message(raw).text
        if corpus.is_spam[index]:
            spam.append((raw, "<section>" + escape(text).replace("\n", "<br>") + "</section>"))
        else:
            sentences += SENTENCE_PATTERN.findall(" ".join(text.split()))
    samples = [
        (raw, body, generate_padding(sentences, rng))
        for raw, body in rng.sample(spam, min(sample_count, len(spam)))
    ]

    def count_detected(template: str) -> int:
        padded_messages = (
            replace_body(raw, template.replace("TEXT", padding) + body) for raw, body, padding in samples
        )
        return sum(
            classifier.classify_message(parse_message(raw)).verdict == Verdict.SPAM for raw in padded_messages
        )

    unpadded_count = count_detected("")
    counts_by_template = {
        template: count_detected(template)
        for template in hidden_text_cases.HIDDEN_TEMPLATES + hidden_text_cases.HIDDEN_WHEN_LONG
    }
    print(f"{corpus.name}: {unpadded_count} of {len(samples)} caught unpadded")
    counts = counts_by_template.values()
    print(f"  {len(counts)} ways of hiding: {min(counts)} to {max(counts)} caught")
    for template, detected_count in counts_by_template.items():
        if detected_count < MIN_RELATIVE_RECALL * unpadded_count:
            print(f"  below the target, {detected_count}: {template[-100:]}")
    for name, template in VISIBLE_TEMPLATES.items():
        print(f"  {name}: {count_detected(template)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("directory", type=Path)
    parser.add_argument("--corpora", nargs="+", default=["spamassassin", "nvdimm"])
    parser.add_argument("--spam", type=int, default=100, help="how many messages to pad")
    options = parser.parse_args()
    for name, source_directory in corpora.find_corpora(options.directory).items():
        if name in options.corpora or source_directory == options.directory:
            with tempfile.TemporaryDirectory() as work_directory:
                measure_padding(
                    corpora.load_corpus(name, source_directory, Path(work_directory)),
                    Path(work_directory),
                    options.spam,
                )


if __name__ == "__main__":
    main()
