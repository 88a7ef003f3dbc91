"""What a run needs, and what the box has."""
