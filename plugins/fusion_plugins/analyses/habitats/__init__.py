"""Shows the habitats that a run has learnt."""
