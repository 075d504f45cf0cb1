"""`demur channel`: a mailbox in a folder, through which two long-lived agents write to each other."""
