"""Tables and plots, from plain values and arrays."""
