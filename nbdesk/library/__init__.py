"""An open library: transactions, snapshots and change sets."""
