"""RED+: a best-first residual loop for any system. See docs/search.md."""
