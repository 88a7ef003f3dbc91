"""Records as styled text. The commands print these, and the app shows them."""
