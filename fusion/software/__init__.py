"""Records which versions of code and libraries produced a result."""
