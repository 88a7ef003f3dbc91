"""Sampling on a vLLM server, which the job starts or is given the URL of."""
