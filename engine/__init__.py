"""Everything headless: settings, problems, records, jobs and the training loop."""
