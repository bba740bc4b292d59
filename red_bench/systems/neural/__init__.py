"""Pretrained transformers that read rows and write equations. `systems` loads without torch."""
