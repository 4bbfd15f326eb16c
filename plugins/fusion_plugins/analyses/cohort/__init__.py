"""The tables that describe a cohort in a paper: its subjects, and how they were imaged."""
