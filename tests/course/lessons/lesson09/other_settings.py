CHANGES = {
    "seeds = 32": "seeds = 1",
    "fields, gamma, lam = 6, 0.8, 0.5": "fields, gamma, lam = 4, 0.9, 0.3",
    "total_steps=12_000": "total_steps=2000",
    "PatientE, PatientF)))": 'PatientE, PatientF))) | {"G": Program}',
    # The probes have no setting on the page, and seven rounds of them would be most of this test.
    "reports[name] = run_probes(patients[name].train, SEED)": "reports[name] = report",
}
SHOWN = [
    r"1 healthy run\b",
    "each of 7 patients",
    "ring of 4 fields, with γ = 0.9 and λ = 0.3",
    r"F \| G",
    "Lesson 09: 0 of 4 passed",
]
NOT_SHOWN = ["32 healthy", "(6|six) (patients|fields)", "12k"]
