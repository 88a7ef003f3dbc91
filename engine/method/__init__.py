"""The Fin-SD loop, a short file a stage."""
