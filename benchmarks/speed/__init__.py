"""Time every feature through Python and through the command, beside its peer."""
