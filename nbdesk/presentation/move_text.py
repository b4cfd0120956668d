"""Descriptions of moves on a server, and of routing rules."""

from nbdesk.core.enums import MovePurpose
from nbdesk.core.text import format_count, sanitize_line
from nbdesk.records.moves import Move, RoutingRule
from nbdesk.services.moves.move_execution import MoveResult, MoveReversal
from nbdesk.services.moves.move_journal import InterruptedMove

_VERBS_AND_NOUNS = {
    MovePurpose.SPAM: ("Moved", "spam message"),
    MovePurpose.RESCUE: ("Rescued", "ham message"),
    MovePurpose.FOLDER_MOVE: ("Moved", "message"),
}


def format_move(move: Move) -> str:
    """Describe `move` with its destination and count, as "N of M" if it is partial."""
    verb, noun = _VERBS_AND_NOUNS[MovePurpose(move.purpose)]
    partial_count = "" if move.moved_count == move.requested_count else f"{move.moved_count:,} of "
    return f"{verb} {partial_count}{format_count(move.requested_count, noun)} to {move.destination}"


def format_move_result(result: MoveResult) -> str:
    """Describe the move or the reversal in `result`, without the server's rejection reason."""
    if result.reversal:
        return _format_reversal(result.reversal)
    return format_move(result.move) if result.move else "Nothing was moved"


def _format_reversal(reversal: MoveReversal) -> str:
    move = reversal.move
    clauses = [f"Moved {format_count(move.reverted_count, 'message')} back"]
    if reversal.is_complete and reversal.orphaned_count:
        clauses.append(f"{reversal.orphaned_count:,} went to the Inbox, since their folder is gone")
    if reversal.is_complete and move.reverted_count < move.moved_count:
        clauses.append(f"{move.moved_count - move.reverted_count:,} had left {move.destination}")
    if reversal.is_rule_undone:
        clauses.append("the rule for new mail is taken back too")
    return "; ".join(clauses)


def format_interrupted_move(move: InterruptedMove) -> str:
    """Describe the recovery of the interrupted `move`, or why it failed."""
    if move.rejection_reason:
        return f"An interrupted move in {move.account_name} could not be finished. {move.rejection_reason}"
    return (
        f"Finished an interrupted move of {format_count(move.moved_count, 'message')} "
        f"in {move.account_name}. "
        "Any that it had not reached are still where they were."
    )


def format_routing_rule(rule: RoutingRule) -> str:
    """Describe the creation of `rule`, or its removal if it has no folder."""
    sender_count = len(rule.sender_keys)
    senders_text = (
        sanitize_line(rule.sender_keys[0], 60) if sender_count == 1 else format_count(sender_count, "sender")
    )
    if rule.folder_name is None:
        return f"Stopped filing new mail from {senders_text}"
    return f"New rule: file new mail from {senders_text} in {sanitize_line(rule.folder_name, 60)}"
