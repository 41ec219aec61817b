Example: false
