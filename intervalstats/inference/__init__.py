"""From an estimate and a sampling design to errors, intervals and tests, for every model."""
