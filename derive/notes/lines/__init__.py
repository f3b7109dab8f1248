"""Long formulas into lines. They are read back from print, so a new kind of node needs no rule here."""
