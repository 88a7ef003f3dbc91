"""Reading, generating and grading problems."""
