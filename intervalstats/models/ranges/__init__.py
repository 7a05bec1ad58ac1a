"""Models for intervals that are themselves the observation: a day's range, a group's extent."""
