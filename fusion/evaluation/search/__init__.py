"""The candidates, and the nested choice among them."""
