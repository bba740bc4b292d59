"""Pretrained transformers that read rows and write equations. Only `systems` loads without torch."""
