"""What an allocation asks for, and which server Agones may answer with."""
