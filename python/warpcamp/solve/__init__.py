"""Calls the `solve` of a learner's file, for a check.

Importing PyTorch takes longer than a whole case, so one process does that and forks for each case.
That process never sees the learner's code. A fork confines itself, and then runs the file afresh.
"""
