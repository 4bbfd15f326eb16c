"""The style and the building blocks of every figure."""
