"""Carries out a study, stage by stage. The public calls in `api` are thin layers over it."""
