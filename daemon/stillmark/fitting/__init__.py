"""`stillmark fit`: from a table and a request to a fitted model, its report and its plot."""
