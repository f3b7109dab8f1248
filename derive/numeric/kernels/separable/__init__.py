"""Parameters by group or by column."""
