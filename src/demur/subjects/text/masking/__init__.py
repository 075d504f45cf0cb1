"""Masking secrets in text. Start at `api.py`; `keys.mask_keys` masks only known values and keys."""
