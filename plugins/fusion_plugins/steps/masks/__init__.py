"""Steps that draw or narrow regions."""
