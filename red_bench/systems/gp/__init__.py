"""GPLearn twice: the gplearn library, and a compiled engine that makes the same choices."""
