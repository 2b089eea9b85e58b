"""Other tools' searches as TuningJobs. Pure: documents go in, and a manifest and notes come out."""
