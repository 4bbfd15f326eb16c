"""Maps of what each patch says of the outcome: in the report, and for Fiji and QuPath."""
