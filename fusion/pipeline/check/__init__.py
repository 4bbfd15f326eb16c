"""The stages of `fusion check`, which describes a study without running it."""
