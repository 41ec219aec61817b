"""Image archives: reading, making and pulling them."""
