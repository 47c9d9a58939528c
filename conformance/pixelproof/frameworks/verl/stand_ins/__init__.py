"""What lies beyond VERL, where that has to fit VERL's own classes."""
