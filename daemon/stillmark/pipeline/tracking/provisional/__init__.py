"""Readings whose estimates cannot be had yet: in a rebuild, in a busy commit, or with a wrong time.

They get *provisional* rows, which can raise an alarm and never clear one, and are neither stored nor published.
`lags` and `misdated` find likely times, `lineage` says which nodes need them, `history` makes the rows, `trackers`
adds estimates, rates and jumps, and `checker` runs them.
"""
