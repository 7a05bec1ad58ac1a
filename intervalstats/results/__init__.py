"""The results of a fit: the one class that users meet, and the parts that it calls."""
