"""The process that runs one student's notebook, and notes what its checks say.

process       confines itself, and reports to its supervisor
runner        runs the statements, in an IPython `shell`
dependencies  finds the lesson's experiments that the student's code needs; the rest are skipped
stopping      ends training and drawing at once
marking       stands in for `check` and `tally`, and settles which verdict counts
judging       one verdict
"""
