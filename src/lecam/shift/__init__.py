"""Classical shift tools."""
