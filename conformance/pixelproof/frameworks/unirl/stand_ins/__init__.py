"""What lies beyond UniRL: weights, and a user's rewards."""
