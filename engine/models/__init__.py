"""Chat formats, the student and its sampler."""
