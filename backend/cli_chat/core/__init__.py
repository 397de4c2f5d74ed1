"""What every layer shares: the Turn, events, errors, settings and the workspace."""
