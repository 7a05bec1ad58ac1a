"""The interval vector type, and the ways from users' columns to intervals."""
