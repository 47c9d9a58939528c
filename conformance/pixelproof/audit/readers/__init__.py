"""How each built-in framework reads its users' data files."""
