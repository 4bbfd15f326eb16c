"""What a model needs in order to be stored as parameters, without any training row."""
