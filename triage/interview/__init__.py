"""What a person says in words: the danger screen, typed facts, and the questions that code asks."""
