"""What the records say: transitions, funnels, curves and alerts."""
