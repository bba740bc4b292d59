"""From a user's table, and perhaps an equation, to a better equation."""
