"""A warm child process with a deadline. It knows nothing of equations."""
