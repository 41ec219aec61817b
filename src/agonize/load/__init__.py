"""The `stress` fixture: allocation load through Locust, measured phases, searches and soaks."""
