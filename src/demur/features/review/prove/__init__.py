"""Running the tests that seats write for their claims."""
