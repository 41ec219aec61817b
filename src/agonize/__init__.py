"""An end-to-end, stress and chaos harness for Agones."""
