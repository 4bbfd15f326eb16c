"""The calls that users make. The commands are thin layers over them."""
