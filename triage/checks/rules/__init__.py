"""The checks, an area each. Areas never import one another."""
