"""Masking secrets in text. Start at `api.py`; `shapes.mask_keys` masks only known values and keys."""
