"""The answers that open the report, the terminal's output and a printed result."""
