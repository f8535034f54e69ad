"""Grade a pile of notebooks. In the order the work flows:

    finding      which files were handed in; `reading` opens them, `students` says whose they are
    statements   a notebook's code, cut into statements
    selection    the statements that one answer needs
    batch        every exercise of every submission
    supervisor   a process for a submission, held to its `limits`
    examiner     runs in that process, and calls the checker
    outputs      the files: `spreadsheet` and `reports`

Nothing is imported here, since every examiner would pay for it: nbformat alone takes seconds.
"""
