"""The process that runs one student's notebook, and notes what its checks say.

examiner    the process itself, which reports each step to its supervisor
laps        runs the statements, in an IPython `shell`
names       the notebook's names, with the lesson's experiments put off until one is needed
stopping    ends training and drawing at once
marking     stands in for `check`, and settles which of its verdicts counts
judging     one verdict
"""
