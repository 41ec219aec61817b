"""From the user's options to an Agones that answers."""
