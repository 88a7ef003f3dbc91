"""The training process: one base model, and the runs of one job."""
