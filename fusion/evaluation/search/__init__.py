"""Lists the candidates, and makes the nested choice among them."""
