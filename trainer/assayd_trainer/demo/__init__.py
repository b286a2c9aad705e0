"""`assayd demo`: two instruments played through the real daemon."""
