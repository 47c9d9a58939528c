"""What lies beyond Agent Lightning: a user's agent and its grader."""
