"""One reader and one parser for each subject. A fact judges nothing."""
