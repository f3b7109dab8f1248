"""The search for a maximum that has no closed form, for one data set or many at once."""
