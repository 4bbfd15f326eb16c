"""The penalised Cox model."""
