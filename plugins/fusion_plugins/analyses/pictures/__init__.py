"""Pictures of a typical sample of each group, in all its channels."""
