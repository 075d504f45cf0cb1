"""`demur debate`: seats argue a question, and the user steers."""
