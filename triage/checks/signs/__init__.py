"""What a line in a log means, as data."""
