"""How results are laid out for a person. A view decides nothing and asks nothing."""
