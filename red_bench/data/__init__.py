"""Where rows come from: formulas, catalogues, downloads and users' tables."""
