"""The limits on HTML that all parts of one message share."""

from dataclasses import dataclass

from nbdesk.mail import limits


@dataclass(slots=True)
class HtmlBudget:
    """The remaining parse cost and fallback length for the HTML documents of one message."""

    parse_cost: int = limits.MAX_HTML_PARSE_COST
    fallback_length: int = limits.MAX_HTML_FALLBACK_LENGTH

    def reserve_parse(self, html: str) -> bool:
        """Deduct the cost of `html`, and return whether it may be parsed.

        A rejected document exhausts the budget, which also bounds the time spent on estimates.
        """
        # Imported lazily, so that plain-text mail does not compile its patterns.
        from nbdesk.mail.html.parse_cost import estimate_parse_cost

        self.parse_cost -= estimate_parse_cost(html, self.parse_cost)
        return self.parse_cost >= 0

    def reserve_fallback(self, html: str) -> int:
        """Deduct and return the number of characters of `html` that may be read without a parser."""
        length = min(len(html), self.fallback_length)
        self.fallback_length -= length
        return length
