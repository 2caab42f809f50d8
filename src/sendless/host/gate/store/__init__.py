"""What a gate keeps on disk: the ledger, the activity log and the approval queue."""
