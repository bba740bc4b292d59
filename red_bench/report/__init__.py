"""Tables, statistics, plots and the page for a run."""
