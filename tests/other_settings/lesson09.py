CHANGES = {
    "seeds = 8": "seeds = 1",
    "learning_rate=0.005,": "learning_rate=0.01, total_steps=2000,",
    "PatientE, PatientF)))": 'PatientE, PatientF))) | {"G": Program}',
    # The probes have no setting on the page, and seven rounds of them would be most of this test.
    "reports[name] = run_probes(patients[name].train, SEED)": "reports[name] = report",
}
SHOWN = [r"7 patients, with 1 seed each", r"F \| G", r"\nF +\d", "Lesson 09: 0 of 4 passed"]
NOT_SHOWN = ["8 seeds", "(6|six) patients", "20k"]
