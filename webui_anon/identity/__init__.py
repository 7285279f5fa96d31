"""Choose a surrogate for each person, and test that it does not resemble them."""
